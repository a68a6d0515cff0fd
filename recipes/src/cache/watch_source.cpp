// Fills a cache from ZooKeeper's watches. An event only says which node to read, and only replies change the draft.
// Replies arrive in the server's order, so each is at least as new as everything in the draft.

#include <algorithm>

#include "cache/read_queue.hpp"
#include "cache/source.hpp"
#include "rookery/path.hpp"

namespace rookery::recipes::cache {
namespace {

/// Some servers close the connection on an unknown request without replying. One disconnect during addWatch may be
/// chance. After two, the source falls back to one-shot watches.
constexpr int max_add_watch_disconnects = 2;

class WatchSource final : public Source {
 public:
  explicit WatchSource(SourceContext& context)
      : context_(context),
        jitter_(context.worker),
        reading_(context.worker, context.options.window, [this] { release(); }),
        publishing_(context.worker, context.options.window, [this] { context_.publish(position_, true); }) {}

  /// This always rebuilds the cache. ZooKeeper does not replay the events that a persistent watch has missed, and the
  /// reads in flight were lost too.
  CacheSource resume(const Status& status, Zxid target) override {
    const bool is_one_shot = context_.options.best_source == CacheSource::one_shot_watches ||
                             !status.features.persistent_watches || add_watch_disconnects_ >= max_add_watch_disconnects;
    if (status.generation != generation_ || is_one_shot != is_one_shot_) {
      watch_ = context_.client.make_watch(context_.options.max_pending_events);
      watch_.listen([this](const Outcome<Event>& event) { on_event(event); }, context_.worker.executor());
    }
    generation_ = status.generation;
    is_one_shot_ = is_one_shot;
    position_ = target;
    requests_.emplace(context_, generation_);
    jitter_.set(context_.load_delay(), [this] { is_one_shot_ ? rebuild() : add_watch(); });
    return is_one_shot_ ? CacheSource::one_shot_watches : CacheSource::persistent_watch;
  }

  void pause() override {
    if (phase_ == Phase::adding_watch) ++add_watch_disconnects_;
    phase_ = Phase::paused;
    requests_.reset();
    reads_ = {};
    jitter_.cancel();
    publishing_.cancel();
  }

  void audit() override {
    if (phase_ == Phase::following) scan(Phase::auditing);
  }

 private:
  enum class Phase { paused, adding_watch, rebuilding, following, auditing };

  void add_watch() {
    phase_ = Phase::adding_watch;
    const WatchMode mode = context_.scope == Scope::node ? WatchMode::persistent : WatchMode::recursive;
    requests_->submit(op::AddWatch(context_.root, mode, watch_), [this](const Outcome<Done>& added) {
      if (!added) return context_.fail(added.error);
      add_watch_disconnects_ = 0;
      rebuild();
    });
  }

  void rebuild() {
    began_ = Clock::now();
    scan(Phase::rebuilding);
  }

  void scan(Phase phase) {
    phase_ = phase;
    reads_.add({context_.scope == Scope::children ? Part::children : first_part(context_.root),
                context_.root,
                {.scan = true}});
    send();
  }

  void on_event(const Outcome<Event>& event) {
    // The event can be ignored, because a rebuild will follow and read everything.
    if (phase_ == Phase::paused || phase_ == Phase::adding_watch) return;
    if (event.error == Error::events_dropped || reads_.events() >= context_.options.max_pending_events) {
      context_.count(&CacheStatus::overflows, 1);
      return context_.fail(Error::events_dropped);
    }
    if (!event) return context_.fail(event.error);
    context_.note_server_zxid(event.zxid);

    const bool is_of_list = event->type == EventType::children_changed || is_only_listed(event->path);
    if (is_of_list ? !is_one_shot_ : !is_in_scope(event->path, context_.root, context_.scope)) return;
    reads_.hold({is_of_list ? Part::children : Part::data, event->path, {.event = event.zxid}});
    reading_.trigger();
  }

  void release() {
    reads_.release();
    send();
  }

  void send() {
    while (std::optional<Read> read = reads_.take(context_.options.max_concurrent_reads)) {
      if (read->part == Part::stat) {
        submit<op::Exists>(std::move(*read));
      } else if (read->part == Part::data) {
        submit<op::Get>(std::move(*read));
      } else {
        submit<op::GetChildren>(std::move(*read));
      }
    }
  }

  template <class Op>
  void submit(Read read) {
    const Op operation(read.path, is_one_shot_ ? WatchRef(watch_) : WatchRef());
    requests_->submit(operation, [this, read = std::move(read)](Outcome<typename Op::Reply> reply) {
      if (!reply && reply.error != Error::no_node && reply.error != Error::no_auth) return context_.fail(reply.error);
      const Cause cause = explain(read.path, read.cause);
      if (reply) {
        take(read.path, cause, std::move(reply.payload));
      } else {
        erase(read.path, cause);
        // Only Exists can set a watch on a missing node. Below the root, the parent's child watch reports a new node.
        if (is_one_shot_ && reply.error == Error::no_node && read.path == context_.root) {
          reads_.add({Part::stat, read.path, cause});
        }
      }
      reads_.finish(read);
      after_read(reply.zxid);
    });
  }

  void take(const std::string& path, const Cause& cause, const std::optional<Stat>& stat) {
    if (!stat) return erase(path, cause);
    const CachedNode* known = context_.draft.view().find(path);
    if (known == nullptr || !is_same_version(known->stat, *stat)) {
      reads_.add({is_only_listed(path) ? Part::children : Part::data, path, cause});
    } else if (cause.scan) {
      descend(path, {.scan = true}, *stat);
    }
  }

  void take(const std::string& path, const Cause& cause, Node node) {
    // Skip a node whose parent is not cached. The node is read again when its parent appears.
    if (path != context_.root && !may_hold_children(parent_of(path))) return;
    const CachedNode* known = context_.draft.view().find(path);
    const bool is_new = known == nullptr || known->stat.czxid != node.stat.czxid;
    const bool has_changed = context_.put(context_.draft, {path, std::move(node.data), node.stat, generation_});
    if (has_changed) note_changes(cause, 1);
    if (is_new || cause.scan) descend(path, is_new ? cause : Cause{.scan = true}, node.stat);
  }

  void take(const std::string& path, const Cause& cause, Children children) {
    if (!may_hold_children(path)) return;
    std::ranges::sort(children.names);
    for (const CachedNode* known : context_.draft.view().children(path)) {
      if (std::ranges::binary_search(children.names, base_name(known->path), std::less<>())) continue;
      const std::string gone = known->path;
      erase(gone, explain(gone, cause));
    }
    for (const std::string& name : children.names) {
      std::string child = child_path(path, name);
      if (first_part(child) == Part::data) {
        reads_.add({Part::data, std::move(child), cause});
      } else if (cause.scan) {
        reads_.add({Part::stat, std::move(child), {.scan = true}});
      }
    }
  }

  void descend(const std::string& path, const Cause& cause, const Stat& stat) {
    if (context_.scope != Scope::subtree) return;
    if (stat.num_children > 0 || is_one_shot_) return reads_.add({Part::children, path, cause});
    take(path, cause, Children());
  }

  void erase(const std::string& path, const Cause& cause) { note_changes(cause, context_.draft.erase_subtree(path)); }

  /// Adds an event to `cause` if an event for the node or its parent is still waiting for its read. A change that an
  /// audit finds is then not counted as drift. This works because an event arrives before any reply that shows its
  /// change.
  Cause explain(std::string_view path, Cause cause) const {
    if (!cause.event && (reads_.has_event(path) || reads_.has_event(parent_of(path))))
      cause.event = reads_.first_event();
    return cause;
  }

  void note_changes(const Cause& cause, std::size_t nodes) {
    if (phase_ == Phase::auditing && !cause.event) context_.count(&CacheStatus::drift, nodes);
  }

  void after_read(Zxid server_zxid) {
    send();
    context_.note_server_zxid(server_zxid);
    if (phase_ == Phase::rebuilding && reads_.is_scanning()) return;
    const std::optional<Zxid> unread = reads_.first_event();
    position_ = std::max(position_, unread ? Zxid{to_int(*unread) - 1} : server_zxid);
    if (phase_ == Phase::following || reads_.is_scanning()) return publishing_.trigger();

    const bool was_audit = phase_ == Phase::auditing;
    phase_ = Phase::following;
    if (!was_audit) context_.note_load(began_);
    context_.publish(position_, true);
    if (was_audit) context_.count(&CacheStatus::audits, 1);
  }

  /// For a cached node, read the Stat first, and the data only if the Stat has changed.
  Part first_part(std::string_view path) const { return context_.draft.view().find(path) ? Part::stat : Part::data; }
  /// With `Scope::children`, the root's children are listed, but the root itself is not cached.
  bool is_only_listed(std::string_view path) const {
    return context_.scope == Scope::children && path == context_.root;
  }
  bool may_hold_children(std::string_view path) const {
    return is_only_listed(path) || context_.draft.view().find(path) != nullptr;
  }

  SourceContext& context_;
  Generation generation_ = 0;
  bool is_one_shot_ = false;
  int add_watch_disconnects_ = 0;

  Phase phase_ = Phase::paused;
  Zxid position_{};
  Clock::time_point began_;
  ReadQueue reads_;
  std::optional<RequestScope> requests_;

  Timer jitter_;
  Throttle reading_;
  Throttle publishing_;
  Watch watch_;
};

}  // namespace

std::unique_ptr<Source> make_watch_source(SourceContext& context) { return std::make_unique<WatchSource>(context); }

}  // namespace rookery::recipes::cache
