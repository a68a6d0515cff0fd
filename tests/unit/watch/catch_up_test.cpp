// What persistent and recursive watches hear after setWatches2.

#include <set>

#include "support/served.hpp"
#include "unit/watch/events.hpp"
#include "unit/watch/model.hpp"

namespace rookery::test {
namespace {

/// One client that comes back, and the checks of what it hears.
class Return {
 public:
  explicit Return(Model& model)
      : model_(model),
        root_(model.one_in(2) ? "/m" : model.random_path()),
        scope_(model.one_in(3) ? Scope::node : Scope::subtree),
        since_(static_cast<Zxid>(model.below(to_int(model.last_zxid())))) {
    WireClient client;
    client.dial(model.host, address_of(who));
    client.send_handshake({});
    model.host.settle();
    began_ = model.last_zxid();
    client.room = 0;
    // With many watches a lookup takes several slices, so the tree changes under it, and a scan may take over.
    Paths idle(model.one_in(2) ? 0 : model.below(3'000));
    for (std::size_t number = 0; number < idle.size(); ++number) idle[number] = "/idle" + std::to_string(number);
    client.post(scope_ == Scope::node ? set_watches(since_, idle, {root_}, {})
                                      : set_watches(since_, idle, {}, {root_}));
    // The reply has the zxid of the request. The reply to a ping shows how far the events must reach.
    client.post(request::ping());
    for (std::size_t writes = model.below(10); writes > 0; --writes) model.write();
    client.room = WireClient::unlimited;
    model.host.settle();

    const auto reply = std::ranges::find(client.inbox, 1, &Message::xid);
    ROOKERY_CHECK(reply != client.inbox.end() && reply->error == Error::ok && reply->zxid == since_);
    client.inbox.erase(reply);
    events_ = events_of(client);
    ended_ = client.inbox.at(events_.size()).zxid;
    floor_ = model.host.service().history.floor();
  }

  bool was_beyond_history() const { return since_ < floor_; }

  void check_each_event_is_true() const {
    Zxid last = since_;
    for (const Event& event : events_) {
      ASSERT_TRUE(is_in_scope(event.path, root_, scope_));
      if (event.zxid == Zxid{-1}) {
        ASSERT_TRUE(was_beyond_history());
        if (event.type == EventType::deleted && event.path == root_) continue;
      } else {
        ASSERT_GE(event.zxid, std::exchange(last, event.zxid));
      }
      ASSERT_TRUE(std::ranges::any_of(missed(), [&](const Step& step) { return explains(step, event); }))
          << event.path << " at " << to_int(event.zxid);
    }
  }

  void check_last_changes_are_heard() const {
    std::map<std::string, const Step*> last_steps;
    const Step* last_of_a_child = nullptr;
    for (const Step& step : missed()) {
      if (step.type != ChangeType::acl_changed && is_in_scope(step.path, root_, scope_)) last_steps[step.path] = &step;
      if (is_of_a_child(step)) last_of_a_child = &step;
    }
    for (const auto& [path, step] : last_steps) {
      if (!is_open_to_us(*step)) continue;
      const bool is_removal = step->type == ChangeType::removed;
      if (step->zxid <= floor_ && (is_removal ? path != root_ : !is_listed(path))) continue;
      const Event* event = last_event(path, false);
      ASSERT_NE(event, nullptr) << "no word of " << path << " at " << to_int(step->zxid);
      ASSERT_EQ(event->type == EventType::deleted, is_removal) << path;
      ASSERT_TRUE(step->zxid <= floor_ || event->zxid == step->zxid) << path;
    }
    const Step* root = model_.node_at(root_, ended_);
    if (scope_ == Scope::node && root != nullptr && is_open_to_us(*root) && last_of_a_child != nullptr &&
        last_of_a_child->zxid > root->czxid) {
      ASSERT_NE(last_event(root_, true), nullptr);
    }
  }

 private:
  static constexpr Audience who = 1;

  std::span<const Step> missed() const {
    return std::span(model_.steps()).first(model_.first_after(ended_)).subspan(model_.first_after(since_));
  }

  bool is_of_a_child(const Step& step) const {
    return parent_of(step.path) == root_ && (step.type == ChangeType::added || step.type == ChangeType::removed);
  }

  bool is_open_to_us(const Step& step) const {
    return (step.audience & who) != 0 && !model_.is_closed_between(step, who, began_, ended_);
  }

  bool is_listed(std::string path) const {
    for (; path.size() >= root_.size(); path = std::string(parent_of(path))) {
      if (!is_open_to_us(*model_.node_at(path, ended_))) return false;
    }
    return true;
  }

  bool explains(const Step& step, const Event& event) const {
    const bool is_inferred = event.zxid == Zxid{-1};
    if (!is_inferred && event.zxid != step.zxid) return false;
    if (event.type == EventType::children_changed) return scope_ == Scope::node && is_of_a_child(step);
    if (step.type == ChangeType::acl_changed || step.path != event.path) return false;
    if (watch::event_for(step.type) != event.type || (!is_inferred && (step.audience & who) == 0)) return false;
    for (auto zxid = to_int(began_); zxid <= to_int(ended_); ++zxid) {
      if (!model_.is_closed_at(step, who, Zxid{zxid})) return true;
    }
    return step.type == ChangeType::removed;
  }

  const Event* last_event(const std::string& path, bool of_children) const {
    const auto found = std::find_if(events_.rbegin(), events_.rend(), [&](const Event& event) {
      return event.path == path && (event.type == EventType::children_changed) == of_children;
    });
    return found == events_.rend() ? nullptr : &*found;
  }

  Model& model_;
  std::string root_;
  Scope scope_;
  Zxid since_;
  Zxid began_{};
  Zxid ended_{};
  Zxid floor_{};
  std::vector<Event> events_;
};

TEST(CatchUpModel, AWatchHearsTheLastChangeOfEachPathAndNothingFalse) {
  std::set<bool> beyond_history;
  for (std::uint64_t seed = 1; seed <= seeds(15) && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Model model(seed);
    for (int round = 0; round < 25 && !HasFailure(); ++round) {
      for (std::size_t writes = model.below(20); writes > 0; --writes) model.write();
      model.host.run_for(Millis(model.below(1'000)));
      if (model.one_in(8)) model.restart();
      const Return client(model);
      client.check_each_event_is_true();
      client.check_last_changes_are_heard();
      beyond_history.insert(client.was_beyond_history());
    }
  }
  EXPECT_EQ(beyond_history.size(), 2);
}

using CatchingUp = Served;

TEST_F(CatchingUp, AWatcherThatIsCutOffFarBehindKeepsItsSessionAndCatchesUp) {
  const std::string parent = "/" + std::string(10'000, 'p');
  must(request::create(parent));
  ASSERT_EQ(client.call(request::add_watch("/", wire::AddWatchMode::recursive)).error, Error::ok);
  const Zxid since = client.last_zxid;
  client.room = 0;
  for (int node = 0; node < 1'000; ++node) must(request::create(parent + "/" + std::to_string(node)));
  client.cut();

  client.room = 1'000;
  ASSERT_TRUE(client.connect(host));
  client.post(set_watches(since, {}, {}, {"/"}));
  host.settle();
  EXPECT_LT(host.member().clients().rbegin()->second->output.size(), limits::mib);
  must(request::remove(parent + "/0"));
  client.room = WireClient::unlimited;
  host.settle();

  const std::vector<Event> events = events_of(client);
  ASSERT_EQ(events.size(), 1'001);
  for (int node = 0; node < 1'000; ++node) EXPECT_EQ(base_name(events[node].path), std::to_string(node));
  EXPECT_EQ(events.back().type, EventType::deleted);
}

}  // namespace
}  // namespace rookery::test
