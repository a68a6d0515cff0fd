// Fills a cache from Rookery's streams. One stream loads the contents, and a second delivers the later changes.

#include <algorithm>
#include <optional>

#include "cache/source.hpp"
#include "rookery/path.hpp"

namespace rookery::recipes::cache {
namespace {

/// Applies `changes` to `draft`. A node whose parent is not in the draft is left out, as a recursive listing would
/// leave it out.
void apply(SourceContext& context, SnapshotBuilder& draft, std::vector<Change> changes, Generation generation) {
  // When the server merges changes, a node's change can come after those of its children. Parents must be applied
  // first.
  if (!std::ranges::is_sorted(changes, walks_before, &Change::path)) {
    std::ranges::stable_sort(changes, walks_before, &Change::path);
  }
  std::string known_parent;
  for (Change& change : changes) {
    if (change.type == ChangeType::removed) {
      draft.erase_subtree(change.path);
      continue;
    }
    const std::string_view parent = parent_of(change.path);
    if (context.scope == Scope::subtree && change.path != context.root && parent != known_parent) {
      if (draft.view().find(parent) == nullptr) continue;
      known_parent = parent;
    }
    context.put(draft, {std::move(change.path), std::move(change.data), change.stat, generation});
  }
}

/// Loads the nodes in scope as they were at one zxid, which is no earlier than the start of the load.
class Load {
 public:
  /// `then` gets the nodes and their zxid. It may destroy this object.
  Load(SourceContext& context, Generation generation, bool with_data, std::function<void(SnapshotBuilder, Zxid)> then)
      : context_(context), requests_(context, generation), with_data_(with_data), then_(std::move(then)) {
    open();
  }

 private:
  void open() {
    stream_ = {};
    draft_ = {};
    const StreamOptions options{.scope = context_.scope, .contents = true, .with_data = with_data_};
    requests_.submit(op::OpenStream(context_.root, options), [this](Outcome<Stream> opened) {
      if (!opened) return context_.fail(opened.error);
      stream_ = std::move(opened.payload);
      stream_.listen([this](Outcome<Batch> batch) { take(std::move(batch)); }, context_.worker.executor());
    });
  }

  void take(Outcome<Batch> batch) {
    if (!batch) return context_.fail(batch.error);
    // The load must start again if a node with children becomes readable, because the server may already have skipped
    // those children. Such a node arrives as `added` with the zxid of its ACL change, whereas a node of the initial
    // contents arrives with its mzxid.
    const auto leaves_hole = [&](const Change& change) {
      return context_.scope == Scope::subtree && change.type == ChangeType::added && change.stat.num_children > 0 &&
             change.zxid != change.stat.mzxid;
    };
    if (batch->type == BatchType::restart || std::ranges::any_of(batch->changes, leaves_hole)) return open();
    apply(context_, draft_, std::move(batch->changes), batch.generation);
    if (batch->type == BatchType::loaded) std::exchange(then_, {})(std::move(draft_), batch->position);
  }

  SourceContext& context_;
  RequestScope requests_;
  bool with_data_;
  std::function<void(SnapshotBuilder, Zxid)> then_;
  SnapshotBuilder draft_;
  Stream stream_;
};

class StreamSource final : public Source {
 public:
  explicit StreamSource(SourceContext& context) : context_(context), jitter_(context.worker) {}

  CacheSource resume(const Status& status, Zxid target) override {
    generation_ = status.generation;
    target_ = target;
    if (!position_) {
      jitter_.set(context_.load_delay(), [this] { rebuild(); });
      return CacheSource::stream;
    }
    if (!stream_) follow();
    publish();
    return CacheSource::stream;
  }

  /// The stream is kept, because the client resumes it from its position, even in a new session.
  void pause() override {
    target_.reset();
    jitter_.cancel();
    load_.reset();
    opening_.reset();
    audit_.reset();
  }

  /// The first pass loads only Stats. A second pass loads the data, but only if the first found a difference.
  void audit() override {
    if (!audit_) start_audit(false);
  }

 private:
  /// An audit loads the tree again while the stream runs. The stream's changes during the load are then applied to the
  /// loaded copy, so that the copy and the draft can be compared at the same zxid.
  struct Audit {
    bool with_data = false;
    std::vector<Change> changes_during_load;
    SnapshotBuilder fresh;
    std::optional<Zxid> loaded_at;
  };

  void rebuild() {
    load_.emplace(context_, generation_, true, [this, began = Clock::now()](SnapshotBuilder contents, Zxid position) {
      load_.reset();
      context_.note_load(began);
      context_.draft = std::move(contents);
      position_ = position;
      follow();
      publish();
    });
  }

  void follow() {
    const StreamOptions options{.scope = context_.scope,
                                .delivery = Delivery::latest,
                                .after = position_,
                                .with_data = true,
                                .window = context_.options.window,
                                .progress = context_.options.progress};
    opening_.emplace(context_, generation_)
        .submit(op::OpenStream(context_.root, options), [this](Outcome<Stream> opened) {
          if (!opened) return lose_position(opened.error);
          stream_ = std::move(opened.payload);
          stream_->listen([this](Outcome<Batch> batch) { take(std::move(batch)); }, context_.worker.executor());
        });
  }

  void lose_position(Error error) {
    stream_.reset();
    position_.reset();
    context_.fail(error);
  }

  void take(Outcome<Batch> batch) {
    if (!batch) return lose_position(batch.error);
    const auto leaves_hole = [this](const Change& change) { return uncovers_nodes(change); };
    if (std::ranges::any_of(batch->changes, leaves_hole)) return lose_position(Error::events_dropped);
    if (audit_)
      audit_->changes_during_load.insert(audit_->changes_during_load.end(), batch->changes.begin(),
                                         batch->changes.end());
    apply(context_, context_.draft, std::move(batch->changes), batch.generation);
    position_ = batch->position;
    context_.note_server_zxid(stream_->server_zxid());
    finish_audit();
    publish();
  }

  /// Whether an existing node with children has become readable. The stream does not report those children, so the
  /// cache must be rebuilt.
  bool uncovers_nodes(const Change& change) const {
    if (context_.scope != Scope::subtree || change.stat.num_children == 0 || change.stat.czxid > *position_)
      return false;
    const Snapshot& known = context_.draft.view();
    if (change.path != context_.root && known.find(parent_of(change.path)) == nullptr) return false;
    return known.find(change.path) == nullptr;
  }

  void publish() { context_.publish(*position_, target_ && *position_ >= *target_); }

  void start_audit(bool with_data) {
    audit_ = Audit{.with_data = with_data};
    load_.emplace(context_, generation_, with_data, [this](SnapshotBuilder contents, Zxid position) {
      load_.reset();
      audit_->fresh = std::move(contents);
      audit_->loaded_at = position;
      finish_audit();
      publish();
    });
  }

  void finish_audit() {
    if (!audit_ || !audit_->loaded_at || *position_ < *audit_->loaded_at) return;
    Audit audit = *std::exchange(audit_, {});
    std::erase_if(audit.changes_during_load, [&](const Change& change) { return change.zxid <= *audit.loaded_at; });
    apply(context_, audit.fresh, std::move(audit.changes_during_load), generation_);

    const std::size_t wrong = audit.fresh.view().changes_since(context_.draft.view()).size();
    if (wrong > 0 && !audit.with_data) return start_audit(true);
    if (wrong > 0) context_.draft = std::move(audit.fresh);
    context_.count(&CacheStatus::drift, wrong);
    context_.count(&CacheStatus::audits, 1);
  }

  SourceContext& context_;
  Generation generation_ = 0;
  std::optional<Zxid> target_;    ///< The zxid that the cache must reach to be synchronised. Empty while paused.
  std::optional<Zxid> position_;  ///< The zxid that the draft has reached. Empty if the cache must be rebuilt.

  Timer jitter_;
  std::optional<Load> load_;
  std::optional<RequestScope> opening_;
  std::optional<Stream> stream_;
  std::optional<Audit> audit_;
};

}  // namespace

std::unique_ptr<Source> make_stream_source(SourceContext& context) { return std::make_unique<StreamSource>(context); }

}  // namespace rookery::recipes::cache
