// What a catch-up costs, and what its client hears while it lasts.

#include <set>

#include "support/served.hpp"
#include "unit/watch/batches.hpp"
#include "unit/watch/events.hpp"

namespace rookery::test {
namespace {

using namespace request;
using namespace std::chrono_literals;

Paths numbered(const std::string& prefix, int count) {
  Paths paths;
  for (int number = 0; number < count; ++number) paths.push_back(prefix + std::to_string(number));
  return paths;
}

class FarBehind : public Served {
 protected:
  FarBehind() {
    host.settings.checkpoint_bytes = 100'000;
    restart();
  }

  void create_all(const Paths& paths) {
    std::vector<Request> parts;
    for (const std::string& path : paths) parts.push_back(create(path));
    must(multi(parts));
  }

  /// About 60 blocks, each of which has changes in /busy and /churn. Then a restart, which leaves them on the disk.
  void make_history() {
    create_all({"/busy", "/busy/hot", "/churn", "/quiet", "/quiet/leaf"});
    since = host.service().machine.last_zxid();
    must(multi({create("/churn/brief"), remove("/churn/brief")}));
    for (int round = 0; round < 60; ++round) {
      std::vector<Request> parts{set_data("/busy/hot", std::string(100'000, 'v')), create("/busy/lock"),
                                 remove("/busy/lock")};
      for (const std::string& path : numbered("/churn/" + std::string(200, 'j') + std::to_string(round) + "-", 100))
        parts.insert(parts.end(), {create(path), remove(path)});
      must(multi(parts));
    }
    restart();
  }

  /// The events of the request, and in `blocks_read` what it took from the disk.
  std::vector<Event> catch_up(const Request& request) {
    const std::size_t before = host.disk().blocks_read();
    client.inbox.clear();
    EXPECT_EQ(client.call(request).error, Error::ok);
    blocks_read = host.disk().blocks_read() - before;
    return events_of(client);
  }

  /// Starts a catch-up that sends nothing for many turns, with a session of 6 s.
  void begin_slow_catch_up(const std::string& flag) {
    create_all({"/wide"});
    for (int part = 0; part < 6; ++part) create_all(numbered("/wide/" + std::to_string(part) + "-", 10'000));
    since = host.service().machine.last_zxid();
    host.settings.history_bytes = 0;
    restart();
    must(set_data("/", "so that the tree must answer"));
    ASSERT_TRUE(client.connect(host, 6s));
    Request request = set_watches(since, {}, {}, {"/", "/wide"});
    request.body += flag;
    client.post(request);
  }

  Zxid since{};
  std::size_t blocks_read = 0;
};

TEST_F(FarBehind, ExistsWatchesReadOnlyAFewPagesOfTheIndex) {
  make_history();
  Paths missing = numbered("/churn/awaited-", 2'000);
  missing.emplace_back("/churn/brief");
  const std::vector<Event> events = catch_up(set_watches(since, missing, {}, {}));
  ASSERT_EQ(events.size(), 1);
  EXPECT_EQ(events[0].path, "/churn/brief");
  EXPECT_LE(blocks_read, 4);
}

TEST_F(FarBehind, WatchesOnBusyPathsReadOnlyAFewPagesOfTheIndex) {
  make_history();
  EXPECT_EQ(catch_up(set_watches(since, {}, {"/churn", "/busy/hot", "/busy/lock"}, {})).size(), 3);
  EXPECT_LE(blocks_read, 4);
  EXPECT_EQ(catch_up(set_watches(since, {}, {}, {"/busy", "/quiet"})).size(), 2);
  EXPECT_LE(blocks_read, 4);
}

TEST_F(FarBehind, StreamsOnQuietPathsReadNothing) {
  make_history();
  const std::size_t before = host.disk().blocks_read();
  const std::vector<std::pair<std::string, Scope>> quiet{
      {"/quiet", Scope::subtree}, {"/churn", Scope::node}, {"/", Scope::children}, {"/churn/none", Scope::subtree}};
  std::uint64_t id = 0;
  for (const auto& [path, scope] : quiet) {
    client.post(open_stream(
        {.id = ++id, .path = path, .scope = scope, .after = Zxid{to_int(since) + 3}, .credit = ample_credit}));
  }
  host.settle();
  const std::vector<Batch> marks = take_batches(client);
  ASSERT_EQ(marks.size(), quiet.size());
  for (const Batch& mark : marks) EXPECT_EQ(mark.position, host.service().machine.last_zxid());
  EXPECT_EQ(host.disk().blocks_read(), before);
}

TEST_F(FarBehind, MoreEventsThanOneLookupHoldsComeInOrder) {
  make_history();
  const std::vector<Event> events = catch_up(set_watches(since, {}, {}, {"/churn"}));
  EXPECT_TRUE(std::ranges::is_sorted(events, {}, &Event::zxid));
  std::set<std::string> paths;
  for (const Event& event : events) paths.insert(event.path);
  EXPECT_EQ(paths.size(), 60 * 100 + 1);
  EXPECT_EQ(events.size(), paths.size());
}

TEST_F(FarBehind, ATransactionLargerThanOneLookupArrivesWhole) {
  since = must(create("/r")).zxid;
  create_all(numbered("/r/", 15'000));
  EXPECT_EQ(catch_up(set_watches(since, {}, {}, {"/r"})).size(), 15'000);
}

TEST_F(FarBehind, ACrowdWithManyEventsEachStaysWithinTheBuffers) {
  host.settings.max_buffer_bytes = 32 * limits::mib;
  restart();
  create_all({"/r"});
  since = host.service().machine.last_zxid();
  for (int part = 0; part < 60; ++part)
    create_all(numbered("/r/" + std::string(150, 'n') + std::to_string(part) + "-", 20));
  // These make each lookup take more than one slice, after it has found its events.
  Paths roots = numbered("/idle", 2'500);
  roots.insert(roots.begin(), "/r");
  std::vector<WireClient> crowd(100);
  for (WireClient& each : crowd) ASSERT_TRUE(each.connect(host));
  for (WireClient& each : crowd) each.post(set_watches(since, {}, {}, roots));
  host.settle();
  for (const WireClient& each : crowd) {
    EXPECT_TRUE(each.is_open());
    EXPECT_EQ(events_of(each).size(), 60 * 20);
  }
}

TEST_F(FarBehind, AHistoryShorterThanOneLookupDoesNotStartItOverForEver) {
  begin_slow_catch_up("");
  for (int turns = 0; std::ranges::count(client.inbox, 1, &Message::xid) == 0; ++turns) {
    ASSERT_LT(turns, 500);
    other.post(set_data("/wide/0-0", "again"));
    host.step();
  }
}

TEST_F(FarBehind, AClientHearsHeartbeatsThatLeaveItsZxidAlone) {
  begin_slow_catch_up("");
  const Instant began = clock.now.steady;
  Instant heard = began;
  for (bool is_answered = false; !is_answered; clock.advance(1s)) {
    ASSERT_LT(clock.now.steady - heard, 4s) << "the client has given up";
    other.post(ping());
    host.step();
    for (const Message& message : std::exchange(client.inbox, {})) {
      heard = clock.now.steady;
      if (message.xid == wire::xid::event) continue;
      EXPECT_EQ(message.zxid, since);
      EXPECT_EQ(message.body, "");
      is_answered = message.xid != wire::xid::ping;
    }
  }
  EXPECT_GT(heard - began, 4s);
  EXPECT_EQ(client.call(ping()).error, Error::ok);
}

TEST_F(FarBehind, TimedHeartbeatsSayHowLongTheCatchUpHasLasted) {
  begin_slow_catch_up(wire::encode(true));
  host.serve_sockets();
  for (int turns = 0; turns < 4; ++turns) {
    clock.advance(400ms);
    host.step();
  }
  const auto heartbeat = std::ranges::find(client.inbox, wire::xid::ping, &Message::xid);
  ASSERT_NE(heartbeat, client.inbox.end());
  EXPECT_EQ(heartbeat->as<std::int64_t>(), 1'600);
}

}  // namespace
}  // namespace rookery::test
