// A watcher that falls behind gets exactly the events and replies that a quick one would, in the same order.

#include <fmt/format.h>

#include <map>
#include <set>

#include "rookery/path.hpp"
#include "support/served.hpp"

namespace rookery::test {
namespace {

using namespace request;
using namespace std::chrono_literals;
using watch::Kinds;
namespace kind = watch::kind;

std::string text_of(Zxid zxid, EventType type, std::string_view path) {
  return fmt::format("{} {} {}", to_int(zxid), static_cast<int>(type), path);
}

std::string text_of(const Message& message) {
  if (message.xid != wire::xid::event) return fmt::format("reply {}", message.xid);
  const auto event = message.as<wire::WatchEvent>();
  return text_of(message.zxid, event.type, event.path);
}

bool is_behind(MemoryHost& host) {
  return std::ranges::any_of(host.member().clients(), [](const auto& one) { return one.second->output.is_behind(); });
}

/// Random writes, under a watcher that reads in fits and keeps changing its watches.
class SlowWatcher {
 public:
  explicit SlowWatcher(std::uint64_t seed) : random_(seed) {
    // With buffers this small, a few dozen unsent events are enough to leave the next ones in the history.
    host_.settings.max_buffer_bytes = 8 * limits::kib;
    host_.settings.transaction_slice = 1 + below(4);
    host_.restart();
    EXPECT_TRUE(writer_.connect(host_) && watcher_.connect(host_));
    watcher_.room = 0;
  }

  void step() {
    const std::size_t dice = below(100);
    if (dice < 80) write();
    if (dice >= 80 && dice < 97) change_watch();
    if (dice >= 97) watcher_.room = below(3'000);
    host_.settle();
    was_behind = was_behind || is_behind(host_);
  }

  void check() {
    watcher_.room = WireClient::unlimited;
    host_.run_for(200ms);
    ASSERT_TRUE(watcher_.is_open());
    // The zxid of each reply shows between which two changes the member has taken the request.
    std::vector<std::string> received;
    std::vector<std::string> expected;
    auto change = changes_.begin();
    for (const Message& message : watcher_.inbox) {
      received.push_back(text_of(message));
      if (message.xid == wire::xid::event) continue;
      for (; change != changes_.end() && change->zxid <= message.zxid; ++change) fire(*change, expected);
      expected.push_back(text_of(message));
      const auto& [path, added, removed] = asked_.at(message.xid);
      if (message.error == Error::ok || message.error == Error::no_node)
        watches_[path] = (watches_[path] | added) & ~removed;
    }
    for (; change != changes_.end(); ++change) fire(*change, expected);
    EXPECT_EQ(received, expected);
    EXPECT_EQ(std::ssize(asked_), std::ranges::count_if(received, [](const auto& text) { return text[0] == 'r'; }));
  }

  bool was_behind = false;

 private:
  struct Change {
    Zxid zxid;
    EventType type;
    std::string path;
  };
  struct Asked {
    std::string path;
    Kinds added;
    Kinds removed;
  };
  static constexpr std::array<std::string_view, 7> paths{"/", "/a", "/a/x", "/a/y", "/a/x/z", "/hidden", "/hidden/x"};

  std::size_t below(std::size_t limit) { return random_() % limit; }

  void write() {
    std::vector<Request> parts;
    const std::size_t first = changes_.size();
    for (std::size_t tries = 1 + below(8); tries > 0; --tries) {
      const std::string path(paths[below(paths.size())]);
      const bool is_leaf = std::ranges::none_of(nodes_, [&](const auto& node) { return is_below(node, path); });
      if (!nodes_.contains(path)) {
        if (!nodes_.contains(std::string(parent_of(path)))) continue;
        const Acl hidden{{permission::all & ~permission::read, {"world", "anyone"}}};
        parts.push_back(create(path, "", CreateMode::persistent, path == "/hidden" ? hidden : open_acl()));
        changes_.push_back({{}, EventType::created, path});
        nodes_.insert(path);
      } else if (is_leaf && path != "/" && below(2) == 0) {
        parts.push_back(remove(path));
        changes_.push_back({{}, EventType::deleted, path});
        nodes_.erase(path);
      } else {
        parts.push_back(set_data(path, ""));
        changes_.push_back({{}, EventType::data_changed, path});
      }
    }
    const Zxid zxid = writer_.call(multi(parts)).zxid;
    for (Change& change : std::span(changes_).subspan(first)) change.zxid = zxid;
  }

  void change_watch() {
    const std::string path(paths[below(paths.size())]);
    const auto ask = [&](const Request& request, Kinds added, Kinds removed) {
      asked_[watcher_.post(request)] = {path, added, removed};
    };
    switch (below(4)) {
      case 0:
        return ask(add_watch(path, wire::AddWatchMode::persistent), kind::persistent, 0);
      case 1:
        return ask(add_watch(path, wire::AddWatchMode::recursive), kind::recursive, 0);
      case 2:
        if (path != "/hidden") ask(exists(path, true), kind::data, 0);
        return;
      default:
        return ask({wire::OpCode::remove_watches, wire::encode(wire::WatchesRequest{path, wire::WatchKind::any})}, 0,
                   kind::any);
    }
  }

  void fire(const Change& change, std::vector<std::string>& events) {
    const auto covers = [&](const auto& watch) {
      return (watch.second & kind::recursive) != 0 && is_below(change.path, watch.first);
    };
    const bool is_watched = watches_[change.path] != 0 || std::ranges::any_of(watches_, covers);
    watches_[change.path] &= ~kind::data;
    if (is_watched && change.path != "/hidden") events.push_back(text_of(change.zxid, change.type, change.path));
    if (change.type == EventType::data_changed) return;
    const std::string parent(parent_of(change.path));
    if ((watches_[parent] & kind::persistent) != 0 && parent != "/hidden")
      events.push_back(text_of(change.zxid, EventType::children_changed, parent));
  }

  std::mt19937_64 random_;
  FakeClock clock_;
  MemoryHost host_{clock_, {}, 1};
  WireClient writer_;
  WireClient watcher_;
  std::set<std::string> nodes_{"/"};
  std::vector<Change> changes_;
  std::map<std::int32_t, Asked> asked_;
  std::map<std::string, unsigned> watches_;
};

TEST(EventFeeder, AgreesWithAModelWhileTheWatcherChangesItsWatches) {
  std::uint64_t runs_behind = 0;
  for (std::uint64_t seed = 0; seed < seeds(20) && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    SlowWatcher run(seed);
    for (int step = 0; step < 600; ++step) run.step();
    run.check();
    if (run.was_behind) ++runs_behind;
  }
  EXPECT_GT(runs_behind, seeds(20) / 2);
}

class FallingBehind : public Served {
 protected:
  /// Makes over 20 MB of events for a watcher of `path` that does not read.
  void burst() {
    must(create(path));
    ASSERT_EQ(client.call(add_watch(path, wire::AddWatchMode::persistent)).error, Error::ok);
    client.room = 0;
    for (std::size_t round = 0; round < changes / 20; ++round) must(multi(std::vector(20, set_data(path, ""))));
  }

  static constexpr std::size_t changes = 2'000;
  const std::string path = "/" + std::string(10'000, 'w');
};

TEST_F(FallingBehind, AWatcherGetsEveryEventFromTheDiskBeforeItsNextReply) {
  host.settings.checkpoint_bytes = limits::mib;
  restart();
  burst();
  for (const auto& [serial, one] : host.member().clients()) EXPECT_LT(one->held_bytes(), limits::backlog_bytes);
  client.post(exists(path));
  client.room = WireClient::unlimited;
  host.settle();
  ASSERT_EQ(client.inbox.size(), changes + 1);
  EXPECT_EQ(client.inbox.back().as<Stat>().version, changes);
}

TEST_F(FallingBehind, TheConnectionClosesIfTheHistoryNoLongerHasAnEvent) {
  host.settings.history_age = 60s;
  host.settings.max_session_timeout = 120s;
  restart();
  ASSERT_TRUE(client.connect(host, 120s));
  burst();
  host.run_for(59s);
  EXPECT_TRUE(client.is_open());
  host.run_for(2s);
  EXPECT_FALSE(client.is_open());
  EXPECT_EQ(host.service().bounds.count(member::Bound::backlog_bytes), 1);
}

TEST_F(FallingBehind, TheEventsOfOneShotWatchesTakeThePlaceOfThoseWatches) {
  WireClient owner;
  ASSERT_TRUE(owner.connect(host));
  constexpr std::size_t nodes = 12'000;
  const auto name = [](std::size_t node) { return fmt::format("/{:0900}", node); };
  for (std::size_t node = 0; node < nodes; ++node) owner.post(create(name(node), "", CreateMode::ephemeral));
  host.settle();
  for (std::size_t node = 0; node < nodes; ++node) client.post(exists(name(node), true));
  host.settle();
  client.inbox.clear();
  client.room = 0;
  owner.call(close_session());

  client.room = WireClient::unlimited;
  host.settle();
  EXPECT_EQ(client.inbox.size(), nodes);
  for (const auto& [serial, one] : host.member().clients()) EXPECT_EQ(one->watch_bytes, 0);
}

}  // namespace
}  // namespace rookery::test
