// Streams of every kind, checked batch by batch against a list of all changes.

#include <set>

#include "support/served.hpp"
#include "unit/watch/batches.hpp"
#include "unit/watch/model.hpp"

namespace rookery::test {
namespace {

using wire::BatchKind;
using Change = Batch::Change;

/// How often the runs met each hard case, so that none goes untested unnoticed.
using Coverage = std::map<std::string, int>;

class Reader {
 public:
  Reader(Model& model, Coverage& coverage) : model_(model), coverage_(coverage) { choose(); }

  void misbehave() {
    if (model_.one_in(20)) client_.cut();
    if (model_.one_in(60)) choose();
    if (model_.one_in(10)) is_stalled_ = !is_stalled_;
    client_.room = is_stalled_ ? 0 : model_.one_in(3) ? model_.below(3'000) : WireClient::unlimited;
    if (!client_.is_open() && model_.one_in(3)) open();
    if (!is_stalled_) pay();
  }

  void behave() {
    client_.room = WireClient::unlimited;
    if (!client_.is_open()) open();
    pay();
  }

  void read() {
    for (const Batch& batch : take_batches(client_)) {
      if (client_.is_open() && !::testing::Test::HasFailure()) take(batch);
    }
  }

  bool is_up_to_date() { return client_.is_open() && !is_loading_ && position_ == model_.last_zxid(); }

 private:
  void choose() {
    client_.cut();
    who_ = static_cast<Audience>(1 + model_.below(2));
    wanted_ = {.path = model_.one_in(2) ? "/m" : model_.random_path(),
               .scope = model_.one_in(2) ? Scope::subtree : static_cast<Scope>(model_.below(2)),
               .delivery = static_cast<Delivery>(model_.below(3)),
               .with_data = !model_.one_in(3),
               .window = Millis(model_.below(4) * 100),
               .progress = Millis(50 + model_.below(500)),
               .max_changes_per_second = model_.one_in(3) ? 10U << model_.below(5) : 0,
               .credit = model_.one_in(2) ? 1 + model_.below(2'000) : ample_credit};
    wanted_.contents = model_.one_in(2);
    if (!wanted_.contents && model_.one_in(2))
      wanted_.after = static_cast<Zxid>(model_.below(to_int(model_.last_zxid())));
  }

  void open() {
    client_.room = WireClient::unlimited;
    if (model_.one_in(4)) client_.session = {};
    client_.inbox.clear();
    client_.dial(model_.host, address_of(who_));
    client_.send_handshake({});
    const Message reply = client_.call(open_stream(wanted_));
    if (reply.error == Error::compacted) return on_compacted(wanted_.after.value());
    if (reply.error == Error::no_auth) {
      EXPECT_EQ(model_.node_at(wanted_.path, reply.zxid)->audience & who_, 0);
      return choose();
    }
    ASSERT_EQ(reply.error, Error::ok);
    wire::pb::StreamOpened opened;
    ASSERT_TRUE(opened.ParseFromString(reply.body));
    position_ = Zxid{opened.position()};
    EXPECT_EQ(position_, wanted_.after.value_or(reply.zxid));
    coverage_["resumed"] += wanted_.after ? 1 : 0;
    is_loading_ = wanted_.contents;
    if (!is_loading_) wanted_.after = position_;
    credit_ = static_cast<std::int64_t>(wanted_.credit);
    held_.clear();
    contents_.clear();
  }

  void pay() {
    const std::int64_t owed = static_cast<std::int64_t>(wanted_.credit) - credit_;
    if (!client_.is_open() || owed <= 0) return;
    client_.post(grant_credit(owed));
    credit_ += owed;
  }

  void on_compacted(Zxid position) {
    ++coverage_["compacted"];
    EXPECT_FALSE(model_.keeps_all_history);
    EXPECT_LT(position, model_.host.service().history.floor());
    choose();
  }

  void take(const Batch& batch) {
    if (batch.error == Error::compacted) return on_compacted(position_);
    ASSERT_EQ(batch.error, Error::ok);
    ASSERT_GT(credit_, 0);
    credit_ -= static_cast<std::int64_t>(batch.frame_bytes);
    ASSERT_GE(batch.position, position_);
    ASSERT_LE(batch.position, batch.sent_at);
    ASSERT_EQ(is_loading_, batch.kind == BatchKind::contents || batch.kind == BatchKind::loaded);
    if (is_loading_) return take_contents(batch);

    held_.insert(held_.end(), batch.changes.begin(), batch.changes.end());
    if (wanted_.delivery == Delivery::latest) {
      std::set<std::string> paths;
      for (const Change& change : batch.changes) ASSERT_TRUE(paths.insert(change.path).second) << change.path;
    }
    if (batch.kind == BatchKind::partial) return void(++coverage_["partial"]);

    if (wanted_.delivery == Delivery::signal) {
      check_signal(batch);
    } else {
      ASSERT_EQ(batch.kind, BatchKind::changes);
      check_changes(batch);
    }
    coverage_["mark"] += batch.kind == BatchKind::changes && held_.empty() && batch.position > position_ ? 1 : 0;
    held_.clear();
    wanted_.after = position_ = batch.position;
  }

  /// What the reader is told of a step by the ACLs of its own time.
  std::optional<ChangeType> view_of(const Step& step) const {
    if (!is_in_scope(step.path, wanted_.path, wanted_.scope)) return std::nullopt;
    const bool can = (step.audience & who_) != 0;
    const bool could = step.type == ChangeType::acl_changed ? (step.old_audience & who_) != 0 : can;
    if (can != could) return can ? ChangeType::added : ChangeType::removed;
    return can ? std::optional(step.type) : std::nullopt;
  }

  /// The server may have looked at the step at any time up to `by`, and it hides what is closed when it looks.
  bool is_owed(const Step& step, Zxid by) const {
    const auto view = view_of(step);
    return view && (view == ChangeType::removed || !model_.is_closed_between(step, who_, step.zxid, by));
  }

  bool shows(const Change& change, const Step& node) const {
    return change.stat.czxid == node.czxid && change.stat.mzxid == node.mzxid && change.stat.version == node.version &&
           change.data == (wanted_.with_data ? node.data : std::nullopt);
  }

  bool may_tell(const Change& change, const Step& step) const {
    const auto view = view_of(step);
    if (!view || change.zxid != step.zxid || change.path != step.path) return false;
    if (view == ChangeType::removed || change.type == ChangeType::removed) {
      return change.type == view && change.stat == Stat{.czxid = step.czxid} && !change.data;
    }
    const bool may_differ = wanted_.delivery == Delivery::latest && view != ChangeType::added;
    return (may_differ || change.type == view) && shows(change, step) &&
           !model_.is_closed_at(step, who_, change.sent_at);
  }

  std::span<const Step> steps_of(const Batch& batch) const {
    const auto first = model_.steps().begin();
    return {first + static_cast<std::ptrdiff_t>(model_.first_after(position_)),
            first + static_cast<std::ptrdiff_t>(model_.first_after(batch.position))};
  }

  /// From the back, since with `latest` a change stands for the earlier ones of its path.
  void check_changes(const Batch& batch) {
    std::map<std::string, ChangeType> told;
    const std::span<const Step> steps = steps_of(batch);
    auto change = held_.rbegin();
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      if (change != held_.rend() && may_tell(*change, *step)) {
        coverage_["by an ACL"] += step->type == ChangeType::acl_changed && change->type != step->type ? 1 : 0;
        told[step->path] = (change++)->type;
      } else if (is_owed(*step, batch.sent_at)) {
        ASSERT_TRUE(wanted_.delivery == Delivery::latest && told.contains(step->path))
            << "no word of " << step->path << " at " << to_int(step->zxid);
        ++coverage_["merged"];
        const ChangeType type = told[step->path];
        if (view_of(*step) == ChangeType::added) {
          ASSERT_TRUE(type == ChangeType::added || type == ChangeType::removed);
        }
      } else if (view_of(*step)) {
        ++coverage_["closed since"];
      }
    }
    ASSERT_TRUE(change == held_.rend()) << "stray " << change->path << " at " << to_int(change->zxid);
  }

  void check_signal(const Batch& batch) {
    ASSERT_TRUE(held_.empty());
    if (batch.kind == BatchKind::signal) {
      ++coverage_["signal"];
      ASSERT_TRUE(std::ranges::any_of(steps_of(batch), [&](const Step& step) { return view_of(step).has_value(); }));
    } else {
      for (const Step& step : steps_of(batch)) ASSERT_FALSE(is_owed(step, batch.sent_at));
    }
  }

  void take_contents(const Batch& batch) {
    for (const Change& change : batch.changes) {
      const Step* node = model_.node_at(change.path, batch.sent_at);
      const bool is_current = node != nullptr && view_of(*node) && (node->audience & who_) != 0 && shows(change, *node);
      ASSERT_TRUE(is_current ||
                  std::ranges::any_of(model_.steps(), [&](const Step& step) { return may_tell(change, step); }));
      coverage_["changed while loading"] += change.type != ChangeType::added ? 1 : 0;
      contents_[change.path] = change;
      if (change.type == ChangeType::removed) contents_.erase(change.path);
    }
    if (batch.kind != BatchKind::loaded) return;

    ++coverage_["loaded"];
    for (const Step* node : model_.nodes_at(batch.position)) {
      if (!is_in_scope(node->path, wanted_.path, wanted_.scope) || (node->audience & who_) == 0) continue;
      if (const auto entry = contents_.extract(node->path)) {
        ASSERT_TRUE(shows(entry.mapped(), *node)) << node->path;
      } else {
        ASSERT_TRUE(was_unlisted(node->path, batch.position)) << "the contents lack " << node->path;
      }
    }
    ASSERT_TRUE(contents_.empty()) << "the contents still have " << contents_.begin()->first;
    is_loading_ = wanted_.contents = false;
    wanted_.after = position_ = batch.position;
  }

  /// Whether the way down to `path` was closed at some time during the loading.
  bool was_unlisted(std::string path, Zxid loaded) const {
    while (path != wanted_.path) {
      path = std::string(parent_of(path));
      if (model_.is_closed_between(*model_.node_at(path, loaded), who_, position_, loaded)) return true;
    }
    return false;
  }

  Model& model_;
  Coverage& coverage_;
  WireClient client_;
  Audience who_ = 0;
  watch::StreamRequest wanted_;
  bool is_stalled_ = false;

  Zxid position_{};
  std::int64_t credit_ = 0;
  bool is_loading_ = false;
  std::vector<Change> held_;
  std::map<std::string, Change> contents_;
};

void run(std::uint64_t seed, Coverage& coverage) {
  SCOPED_TRACE("seed " + std::to_string(seed));
  Model model(seed);
  std::deque<Reader> readers;
  while (readers.size() < 8) readers.emplace_back(model, coverage);

  for (int round = 0; round < 250 && !::testing::Test::HasFailure(); ++round) {
    for (std::size_t writes = model.below(4); writes > 0; --writes) model.write();
    if (model.one_in(4)) model.host.run_for(Millis(model.below(300)));
    if (model.one_in(10)) model.host.holds_checkpoints = model.one_in(3);
    for (Reader& reader : readers) reader.read();
    if (model.one_in(60)) model.restart();
    // A reader's handshake cannot wait for a checkpoint.
    if (!model.host.holds_checkpoints) {
      for (Reader& reader : readers) reader.misbehave();
      for (Reader& reader : readers) reader.read();
    }
  }

  model.host.holds_checkpoints = false;
  for (int round = 0; !std::ranges::all_of(readers, &Reader::is_up_to_date); ++round) {
    ASSERT_TRUE(round < 5'000 && !::testing::Test::HasFailure()) << "a stream is stuck";
    for (Reader& reader : readers) reader.behave();
    model.host.run_for(Millis(200));
    for (Reader& reader : readers) reader.read();
  }
  coverage["read from the disk"] += static_cast<int>(model.host.disk().blocks_read());
}

TEST(StreamModel, EveryBatchIsTrueAndEveryStreamCatchesUp) {
  Coverage coverage;
  for (std::uint64_t seed = 1; seed <= seeds(20) && !HasFailure(); ++seed) run(seed, coverage);
  for (const char* name : {"resumed", "compacted", "partial", "mark", "merged", "signal", "loaded", "by an ACL",
                           "closed since", "changed while loading", "read from the disk"}) {
    EXPECT_GT(coverage[name], 0) << name;
  }
}

}  // namespace
}  // namespace rookery::test
