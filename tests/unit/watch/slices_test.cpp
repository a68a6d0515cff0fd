// Readers of the history wait for the disk without holding up anybody, and do a bounded share of work in each turn.

#include <set>

#include "support/served.hpp"
#include "unit/watch/batches.hpp"
#include "unit/watch/events.hpp"
#include "unit/watch/model.hpp"
#include "wire/inspect.pb.h"

namespace rookery::test {
namespace {

using namespace request;
using namespace std::chrono_literals;

std::size_t count_changes(WireClient& reader) {
  std::size_t changes = 0;
  for (const Batch& batch : take_batches(reader)) changes += batch.changes.size();
  return changes;
}

class Slices : public Served {
 protected:
  /// Leaves `blocks` blocks on the disk and none in memory. Block N has the only change of /bN, at `zxids[N]`.
  void fill_disk(int blocks) {
    host.settings.checkpoint_bytes = 200'000;
    restart();
    for (int block = 0; block < blocks; ++block) {
      const std::string path = "/b" + std::to_string(block);
      zxids.push_back(must(multi({create(path, std::string(250'000, 'v')), remove(path)})).zxid);
    }
    restart();
  }

  void open_streams(WireClient& reader, const std::string& path, std::uint64_t count) {
    for (std::uint64_t id = 0; id < count; ++id)
      reader.post(open_stream({.id = id, .path = path, .progress = 1h, .credit = ample_credit}));
    host.settle();
    reader.inbox.clear();
  }

  const watch::Streams& streams() { return host.service().streams; }

  std::vector<Zxid> zxids;
};

TEST_F(Slices, AHungDiskStallsOnlyTheStreamsThatNeedIt) {
  fill_disk(3);
  host.holds_jobs = true;
  client.post(open_stream({.path = "/b1", .after = Zxid{}, .progress = 1s, .credit = ample_credit}));
  WireClient live;
  ASSERT_TRUE(live.connect(host));
  open_streams(live, "/b1", 1);
  host.run_for(2500ms);  // A busy loop would never let this end.
  must(create("/b1"));
  EXPECT_EQ(count_changes(live), 1);
  EXPECT_EQ(host.disk().blocks_read(), 0);
  const std::vector<Batch> marks = take_batches(client);
  ASSERT_EQ(marks.size(), 2);
  EXPECT_LT(marks.back().position, zxids[1]);

  host.holds_jobs = false;
  host.settle();
  EXPECT_EQ(count_changes(client), 3);
}

TEST_F(Slices, ACatchUpSendsHeartbeatsWhileItWaitsForTheDisk) {
  host.settings.history_bytes = 1'000'000;
  host.settings.checkpoint_bytes = 10'000;
  restart();
  const Zxid since = must(create("/q")).zxid;
  std::vector<Request> parts;
  for (int node = 0; node < 1'000; ++node) {
    const std::string path = "/q/" + std::string(60, 'n') + std::to_string(node);
    parts.insert(parts.end(), {create(path), remove(path)});
  }
  must(multi(parts));
  restart();

  ASSERT_TRUE(client.connect(host, 6s));
  host.holds_jobs = true;
  client.post(set_watches(since, {}, {}, {"/q"}));
  host.run_for(10s);
  EXPECT_GE(client.inbox.size(), 5);
  for (const Message& message : std::exchange(client.inbox, {})) EXPECT_EQ(message.xid, wire::xid::ping);

  host.holds_jobs = false;
  host.settle();
  EXPECT_EQ(events_of(client).size(), 1'000);
  EXPECT_EQ(client.inbox.back().xid, 1);
}

TEST_F(Slices, EveryReadOfABlockServesAReaderHoweverManyCompete) {
  constexpr std::uint64_t blocks = 100;  // Three times what the cache holds.
  fill_disk(blocks);
  host.holds_jobs = true;
  for (std::uint64_t id = 0; id < blocks; ++id) {
    client.post(open_stream(
        {.id = id, .path = "/b" + std::to_string(id), .after = Zxid{to_int(zxids[id]) - 1}, .credit = ample_credit}));
  }
  // The disk runs as far ahead of the readers as the member lets it.
  for (host.settle(); host.finish_job(replica::Resource::data_volume); host.settle()) {
    while (host.finish_job(replica::Resource::data_volume)) continue;
  }
  EXPECT_EQ(count_changes(client), 2 * blocks);
  EXPECT_LE(host.disk().blocks_read(), 3 * blocks);  // Each transaction has two blocks, and the index has pages.
}

TEST_F(Slices, BlocksThatWereReadForAReaderThatLeftDoNotKeepOthersWaiting) {
  fill_disk(50);
  host.holds_jobs = true;
  for (std::uint64_t id = 0; id < 49; ++id)
    other.post(open_stream({.id = id, .path = "/b" + std::to_string(id), .after = Zxid{}, .credit = ample_credit}));
  host.settle();
  other.cut();
  client.post(open_stream({.path = "/b49", .after = Zxid{}, .credit = ample_credit}));
  host.holds_jobs = false;
  host.run_for(1200ms);
  EXPECT_EQ(count_changes(client), 2);
}

TEST_F(Slices, ABlockThatIsTrimmedWhileItIsReadStaysOnTheDiskUntilThen) {
  host.settings.history_age = 5s;
  fill_disk(2);
  host.holds_jobs = true;
  client.post(open_stream({.path = "/b0", .after = Zxid{}, .progress = 1h, .credit = ample_credit}));
  host.run_for(6s);
  const std::size_t checkpoints = host.disk().checkpoints_saved();
  must(create("/later", std::string(250'000, 'v')));
  ASSERT_GT(host.disk().checkpoints_saved(), checkpoints);

  host.holds_jobs = false;
  host.settle();
  EXPECT_EQ(take_batches(client).back().error, Error::compacted);
}

TEST_F(Slices, AScanHasTheFollowingBlocksReadAhead) {
  fill_disk(20);
  host.holds_jobs = true;
  client.post(open_stream({.path = "/", .scope = Scope::subtree, .after = Zxid{}, .credit = ample_credit}));
  int waits = 0;
  for (host.settle(); host.finish_job(replica::Resource::data_volume); host.settle(), ++waits) {
    while (host.finish_job(replica::Resource::data_volume)) continue;
  }
  EXPECT_EQ(count_changes(client), 40);
  EXPECT_LE(3 * waits, host.disk().blocks_read());
}

TEST_F(Slices, WatchesAreSetInSlicesAndMissNothingBetweenThem) {
  constexpr std::size_t count = 10'000;
  Paths paths;
  while (paths.size() < count) paths.push_back("/w" + std::to_string(paths.size()));
  const Paths awaited(paths.begin(), paths.begin() + count / 2);
  client.post(set_watches(client.last_zxid, awaited, Paths(paths.begin() + count / 2, paths.end()), {}));
  // Each turn brings a node that comes and goes, on a path whose watch may be set by then or not.
  std::set<std::string> changed;
  for (std::size_t turn = 0, set = 0; std::ranges::count(client.inbox, 1, &Message::xid) == 0; ++turn) {
    const std::string& path = *changed.insert(paths[turn * 3'001 % count]).first;
    other.post(multi({create(path), remove(path)}));
    host.step();
    ASSERT_LT(host.service().watches.count(), set + count / 3);
    set = host.service().watches.count();
  }
  host.settle();
  client.inbox.erase(std::ranges::find(client.inbox, 1, &Message::xid));
  std::set<std::string> heard;
  for (const Event& event : events_of(client)) heard.insert(event.path);
  EXPECT_EQ(heard, changed);
  EXPECT_GT(changed.size(), 5);
}

TEST_F(Slices, ACatchUpChecksTheEarlierAclsOfALargeTransaction) {
  const Zxid since = must(create("/r")).zxid;
  std::vector<Request> parts;
  parts.reserve(2'000);
  for (int node = 0; node < 2'000; ++node)
    parts.push_back(create("/r/" + std::to_string(node), "", CreateMode::persistent, acl_for(1 + node % 2)));
  must(multi(parts));
  for (int node = 0; node < 2'000; ++node) other.post(set_acl("/r/" + std::to_string(node), open_acl()));
  host.settle();

  WireClient reader;
  reader.dial(host, address_of(1));
  reader.send_handshake(60s);
  ASSERT_EQ(reader.call(set_watches(since, {}, {}, {"/r"})).error, Error::ok);
  const std::vector<Event> events = events_of(reader);
  EXPECT_EQ(events.size(), 1'000);
  for (const Event& event : events) EXPECT_EQ(std::stoi(event.path.substr(3)) % 2, 0);
}

TEST_F(Slices, ManyStreamsWakeAndCloseOverManyTurns) {
  constexpr std::size_t count = 5'000;
  open_streams(client, "/n", count);
  other.post(create("/n"));
  while (other.inbox.empty()) host.step();
  EXPECT_GT(streams().figures().behind, count / 2);
  EXPECT_EQ(streams().figures().lag, 1);
  host.settle();
  EXPECT_EQ(count_changes(client), count);
  EXPECT_EQ(streams().figures().behind, 0);
  EXPECT_EQ(streams().figures().lag, 0);

  client.cut();
  EXPECT_EQ(streams().count(), 0);
  EXPECT_GT(streams().count_on("/n"), count / 2);
  WireClient successor;
  successor.dial(host);
  successor.send_handshake(60s);
  successor.post(open_stream({.path = "/n", .credit = ample_credit}));
  successor.post(set_data("/n", "while the closed streams are still there"));
  host.settle();
  EXPECT_EQ(count_changes(successor), 1);
  EXPECT_EQ(streams().count_on("/n"), 1);
  EXPECT_EQ(streams().figures().behind, 0);
}

TEST_F(Slices, ManyStreamsAreListedOverManyTurns) {
  host.settings.x509_super_user = other.subject = operator_subject;
  restart();
  open_streams(client, "/n", 10'000);
  wire::pb::ListWatches asked;
  asked.set_path("/n");
  other.post({wire::OpCode::list_watches, asked.SerializeAsString()});
  int turns = 0;
  for (; other.inbox.empty(); ++turns) ASSERT_TRUE(host.step());
  EXPECT_GT(turns, 5);
  wire::pb::WatchList list;
  ASSERT_TRUE(list.ParseFromString(other.inbox.front().body));
  EXPECT_EQ(list.total(), 10'000);
  EXPECT_EQ(list.watches_size(), limits::usual_listed);
}

TEST_F(Slices, ALargeAclIsStoredOnceForManySmallChanges) {
  Acl large = {{permission::all & ~permission::read, {"world", "anyone"}}};
  large.push_back({permission::read, {"digest", "user:" + std::string(900'000, 'x')}});
  std::vector<Request> removals;
  for (int node = 0; node < 4; ++node) {
    const std::string path = "/" + std::to_string(node);
    must(create(path, "", CreateMode::persistent, large));
    removals.push_back(remove(path));
  }
  const std::uint64_t before = host.service().history.bytes();
  must(multi(std::vector(100, set_data("/0", "small"))));
  must(multi(removals));
  EXPECT_LT(host.service().history.bytes() - before, 1'000'000);
}

TEST_F(Slices, AHistoryOfNoBytesTakesRemovalsAndIsTrimmedAsFastAsItGrows) {
  host.settings.history_bytes = 0;
  restart();
  std::vector<Request> parts;
  for (int round = 0; round < 1'000; ++round) parts.insert(parts.end(), {create("/a"), remove("/a")});
  must(multi(parts));
  EXPECT_EQ(host.service().history.bytes(), 0);
}

}  // namespace
}  // namespace rookery::test
