// Bugs that ZooKeeper, etcd or a similar system has shipped. A comment above a test names the bug's report.

#include "member/state/state.pb.h"
#include "simulation/scripted.hpp"

namespace rookery::test {
namespace {

using namespace request;
using namespace std::chrono_literals;
using FieldCases = Scripted;

// ClickHouse 114401
TEST_F(FieldCases, ConnectingWhileTheLeaderChangesSucceedsPromptly) {
  found(3);
  ensemble[1].kill();
  dial(client, 3);
  EXPECT_TRUE(comes_true([this] { return client.is_attached(); }, 100ms));
}

// ZOOKEEPER-1675
TEST_F(FieldCases, SyncOnADeposedLeaderNeverShowsTheOldValue) {
  found(3);
  ASSERT_TRUE(connect(client, 2) && connect(other, 1));
  must(create("/n", "old"));
  ensemble[1].pause();
  ensemble.links.isolate(1);
  must(set_data("/n", "new"));

  other.post(sync());
  const std::int32_t read = other.post(get_data("/n"));
  ensemble[1].clock_rate = 0.01;  // With so slow a clock, member 1 goes on believing that it leads.
  ensemble[1].resume();
  ensemble.run_for(1s);
  ASSERT_TRUE(ensemble[1].replica().driver().is_leader());
  EXPECT_TRUE(other.inbox.empty());

  ensemble[1].clock_rate = 1;
  ensemble.links.unblock_all();
  EXPECT_EQ(reply_to(other, read).as<wire::DataReply>().data, "new");
}

// ZOOKEEPER-2886
TEST_F(FieldCases, AnAttachThatCommitsLastClosesTheNewerConnectionAndTheNextAttemptWorks) {
  found(3);
  ASSERT_TRUE(connect(client, 1));
  must(create("/e", "", CreateMode::ephemeral));
  other.session = client.session;
  other.password = client.password;

  ensemble.links.block(2, 1, Links::Blockage::delays);
  dial(other, 2);
  ensemble.run_for(200ms);
  other.cut();
  ASSERT_TRUE(connect(client, 3));
  ensemble.links.unblock_all();
  EXPECT_TRUE(comes_true([this] { return !client.is_open(); }, 100ms));

  ASSERT_TRUE(connect(client, 3));
  EXPECT_EQ(client.session, other.session);
  must(set_data("/e", "still ours"));
}

// ZOOKEEPER-4882. A failed log write stops the server, so the writes queued behind it are never made.
TEST_F(FieldCases, ALogWriteThatFailsLeavesNoHole) {
  found(3);
  ASSERT_TRUE(connect(client, 1));
  ensemble[2].stall_disk(1h);
  for (const char* path : {"/a", "/b", "/c"}) must(create(path));
  ASSERT_GE(ensemble[2].disk().unfinished_log_writes(), 3);
  ensemble[2].disk().crash();
  ensemble[2].kill();
  ensemble[2].stall_disk(0s);
  must(create("/d"));

  ensemble[1].kill();
  ensemble[2].boot();
  ASSERT_TRUE(comes_true([this] { return ensemble[2].is_serving(); }));
  for (const char* path : {"/a", "/b", "/c", "/d"}) EXPECT_TRUE(holds(2, path));
  ensemble.oracle.check_state(ensemble[2]);
}

// etcd 15247
TEST_F(FieldCases, ALeaderWhoseDiskStallsPastAnElectionExpiresNoLiveSession) {
  found(3);
  ASSERT_TRUE(connect(client, 2));
  ensemble[1].stall_disk(3 * timeout);
  must(create("/e", "", CreateMode::ephemeral));
  keep_alive(client, 2 * timeout);
  EXPECT_NE(ensemble.leader(), &ensemble[1]);
  keep_alive(client, 3 * timeout);
  must(set_data("/e", "alive"));
  EXPECT_TRUE(settles());
}

TEST_F(FieldCases, ALeaderThatIsFrozenPastAnElectionCostsNoSessionAndNoConnectionElsewhere) {
  found(3);
  ASSERT_TRUE(connect(client, 2));
  must(create("/e", "", CreateMode::ephemeral));
  ensemble[1].pause();
  must(create("/during"));
  keep_alive(client, 2 * timeout);
  ensemble[1].resume();
  keep_alive(client, 2 * timeout);
  must(set_data("/e", "alive"));
  EXPECT_TRUE(holds(1, "/during"));
}

// Curator 727
TEST_F(FieldCases, AMemberThatIsCutOffFallsSilentBeforeItsSessionsExpire) {
  settings.min_session_timeout = settings.max_session_timeout = 1500ms;  // Shorter than a member waits for an election.
  found(3);
  ASSERT_TRUE(connect(client, 3));
  must(create("/e", "", CreateMode::ephemeral));
  ensemble.links.isolate(3);
  Instant last_reply = ensemble.timeline.now();
  for (int pings = 0; holds(1, "/e"); ++pings) {
    ASSERT_LT(pings, 500);
    client.post(ping());
    ensemble.run_for(10ms);
    if (!client.inbox.empty()) last_reply = ensemble.timeline.now();
    client.inbox.clear();
  }
  EXPECT_GT(ensemble.timeline.now() - last_reply, 1s);
}

// ZOOKEEPER-2789
TEST_F(FieldCases, ANewLeaderAllowsForTheTimeThatTheOldOneMayGoOnConfirming) {
  found(3);
  ASSERT_TRUE(connect(client, 1));
  const Instant before_election = ensemble[2].service().now.steady;
  ensemble[1].member().hand_over();
  ASSERT_TRUE(replaces_leader(1));
  const replica::Leases& leases = ensemble.leader()->member().replica().session_tracker().leases();
  ASSERT_TRUE(comes_true([&] { return leases.end_of(client.session).has_value(); }));
  const Instant now = ensemble.leader()->service().now.steady;
  ASSERT_LT(ensemble[2].service().now.steady - before_election, replica::election_timeout / 2);
  EXPECT_GT(leases.end_of(client.session).value() - now, timeout + replica::election_timeout / 2);
}

TEST_F(FieldCases, ZxidsGoOnPastTwoToTheThirtySecond) {
  constexpr std::int64_t boundary = std::int64_t{1} << 32;
  settings.checkpoint_bytes = 1;
  found(3);
  ensemble.run_for(1s);
  for (Node& node : ensemble.nodes) {
    node.kill();
    ensemble.oracle.ignore(node.id());
    const std::unique_ptr<SnapshotWriter> edited = node.write_snapshot();
    node.load_checkpoint([&](Table table, std::uint64_t id, std::string_view value) {
      state::pb::StateRecord leap;  // Protobuf merges concatenated messages, so appending this overrides the zxid.
      if (table == Table::state) leap.set_last_zxid(boundary - 5);
      if (table != Table::history_index) edited->write(table, id, std::string(value) + leap.SerializeAsString());
    });
    edited->commit();
  }
  for (Node& node : ensemble.nodes) node.boot();
  ASSERT_TRUE(settles());
  const Term term = ensemble[1].replica().driver().term();

  ASSERT_TRUE(connect(client, 2));
  for (std::int64_t zxid = boundary - 3; zxid < boundary + 3; ++zxid) {
    EXPECT_EQ(must(create("/n", "", CreateMode::persistent_sequential)).zxid, Zxid{zxid});
  }
  EXPECT_EQ(ensemble[1].replica().driver().term(), term);
}

}  // namespace
}  // namespace rookery::test
