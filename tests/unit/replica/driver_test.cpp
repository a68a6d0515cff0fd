// Tests of the driver's latency, on the cluster's simulated clock. A message takes 0.2 ms and a sync 1 ms.

#include <gtest/gtest.h>

#include "unit/replica/cluster.hpp"

namespace rookery::replica {
namespace {

/// The AppendEntries, the follower's sync, its reply, and the commit notice.
constexpr Micros one_commit = 1'600us;

/// Submits an entry, and returns the time until `member` has applied it.
Micros time_to_apply(Cluster& cluster, DiskId member) {
  const LogIndex index = cluster.submit(cluster.leader());
  return cluster.run_until([&] { return cluster[member].applied().index >= index; }, "not applied");
}

/// Submits faster than one commit takes, so that some entries are always on their way.
void load(Cluster& cluster, Micros time) {
  for (const Instant end = cluster.now() + time; cluster.now() < end; cluster.run(500us)) {
    if (const DiskId leader = cluster.leader(); leader != 0 && cluster[leader].can_submit()) cluster.submit(leader);
  }
}

Micros time_to_succeed(Cluster& cluster, DiskId old_leader) {
  const auto has_succeeded = [&] {
    const DiskId leader = cluster.leader();
    return leader != 0 && leader != old_leader && cluster[leader].applied().term == cluster[leader].term();
  };
  return cluster.run_until(has_succeeded, "no successor");
}

TEST(Driver, FounderIsElectedAtOnceByEmptyMembers) {
  Cluster cluster;
  cluster.act(1, [&](Driver& driver) { driver.found(make_membership(3), cluster.now()); });
  EXPECT_LT(time_to_succeed(cluster, 0), 20ms);
  cluster.require_progress();
  EXPECT_EQ(cluster[3].applied().membership, make_membership(3));
}

TEST(Driver, FollowersAndObserversLearnOfACommitAtOnce) {
  Cluster cluster;
  cluster.establish(make_membership(3, 1));
  for (DiskId member = 2; member <= 4; ++member) {
    cluster.run(130ms);
    EXPECT_LE(time_to_apply(cluster, member), one_commit);
  }
}

TEST(Driver, SparseWritesLeaveAtOnceWithAMemberDown) {
  Cluster cluster;
  cluster.establish(make_membership(3));
  cluster.crash(3);
  for (int write = 0; write < 30; ++write) {
    cluster.run(Millis(cluster.pick(1, 300)));
    EXPECT_LE(time_to_apply(cluster, 2), one_commit);
  }
}

TEST(Driver, EntriesLeaveAtOnceForAMemberThatWasSilent) {
  Cluster cluster;
  cluster.establish(make_membership(3));
  cluster.crash(3);
  cluster.cut(2, 1);
  cluster.run(350ms);
  cluster.heal();
  EXPECT_LE(time_to_apply(cluster, 2), one_commit);
}

TEST(Driver, CommitsWithoutTheLeadersDiskButBoundsWhatWaitsForIt) {
  Cluster cluster;
  cluster.establish(make_membership(3));
  cluster.stall_disk(1);
  EXPECT_LE(time_to_apply(cluster, 2), one_commit);
  load(cluster, 200ms);
  EXPECT_FALSE(cluster[1].can_submit());
  cluster.sync(1, cluster.queued_writes(1));
  EXPECT_TRUE(cluster[1].can_submit());
}

TEST(Driver, LeaderWithoutAMajorityTakesFewEntriesAndStepsDown) {
  Cluster cluster;
  cluster.establish(make_membership(3));
  cluster.isolate(1);
  load(cluster, 100ms);
  EXPECT_LT(cluster[1].log().last() - cluster[1].committed(), 64U);
  EXPECT_LE(cluster.run_until([&] { return !cluster[1].is_leader(); }, "still leads"),
            election_timeout + heartbeat_interval);
}

TEST(Driver, ElectsEarlyOnceTheLeadersLinksClose) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    Cluster cluster({}, seed);
    const DiskId voters = seed % 2 == 0 ? 3 : 5;
    cluster.establish(make_membership(voters));
    // The last thing that the survivors hear is the notice of a commit, just before the links close.
    cluster.run(Micros(cluster.pick(0, 1'000)));
    time_to_apply(cluster, voters);
    cluster.crash(1);
    for (DiskId id = 2; id <= voters; ++id) cluster.close_link(id, 1);
    EXPECT_LT(time_to_succeed(cluster, 1), 10ms) << "seed " << seed;
  }
}

TEST(Driver, NextSurvivorTakesItsTurnIfTheFirstIsBehind) {
  Cluster cluster;
  cluster.establish(make_membership(3));
  cluster.cut(1, 2);
  time_to_apply(cluster, 3);
  cluster.crash(1);
  for (const DiskId id : {2, 3}) cluster.close_link(id, 1);
  EXPECT_LT(time_to_succeed(cluster, 1), 30ms);
  EXPECT_EQ(cluster.leader(), 3U);
}

TEST(Driver, OneBrokenLinkDoesNotDeposeAHealthyLeader) {
  Cluster cluster;
  cluster.establish(make_membership(3));
  const Term term = cluster[1].term();
  cluster.cut(1, 2);
  cluster.cut(2, 1);
  cluster.close_link(2, 1);
  cluster.run(5 * election_timeout);
  cluster.heal();
  cluster.require_progress();
  EXPECT_EQ(cluster.leader(), 1U);
  EXPECT_EQ(cluster[1].term(), term);
}

TEST(Driver, TransfersLeadershipUnderLoad) {
  Cluster cluster;
  cluster.establish(make_membership(3));
  for (int round = 0; round < 12; ++round) {
    load(cluster, Millis(cluster.pick(5, 15)));
    const DiskId leader = cluster.leader();
    const DiskId transferee = leader % 3 + 1;
    cluster.transfer_leadership(leader, transferee);
    EXPECT_FALSE(cluster[leader].can_submit());
    EXPECT_LT(time_to_succeed(cluster, leader), 10ms);
    EXPECT_EQ(cluster.leader(), transferee);
  }
}

TEST(Driver, GoesOnLeadingIfTheTransfereeDoesNotAnswer) {
  for (const bool is_behind : {false, true}) {
    Cluster cluster;
    cluster.establish(make_membership(3));
    cluster.crash(3);
    if (is_behind) cluster.commit(1);
    cluster.transfer_leadership(1, 3);
    EXPECT_TRUE(cluster[1].is_transferring_leadership());
    EXPECT_LE(cluster.run_until([&] { return cluster[1].can_submit(); }, "stuck"),
              election_timeout + heartbeat_interval);
  }
}

TEST(Driver, GoesOnFromTheLogAfterASnapshotThatIsNoLongerTheLatest) {
  Cluster cluster;
  cluster.conditions.transfer = 500ms;
  cluster.establish(make_membership(3));
  cluster.crash(3);
  cluster.commit(1);
  const LogIndex sent = cluster.commit(1);
  cluster.run(10ms);
  cluster.compact(1);

  // Checkpoints come faster than a snapshot travels, but the log since the first one is kept.
  cluster.restart(3);
  cluster.run(2 * heartbeat_interval);
  for (int round = 0; round < 20; ++round) {
    const LogIndex last = cluster.commit(1);
    cluster.run(70ms);
    cluster.compact(1, last - sent + 1);
  }
  EXPECT_EQ(cluster[3].applied().index, cluster[1].applied().index);
  EXPECT_EQ(cluster.snapshots_installed(), 1U);
}

TEST(Driver, KeepalivesThatOvertakeALargeEntryKeepTheLeaderAndAreNotRejected) {
  Cluster cluster;
  cluster.establish(make_membership(3));
  const Term term = cluster[1].term();
  std::vector<Packet> bulk_lane;
  cluster.has_backlog = true;
  cluster.drops = [&](const Packet& packet) {
    EXPECT_EQ(packet.message.rejected(), 0U);
    EXPECT_NE(packet.message.type(), RAFT_REQUEST_VOTE);
    const bool waits = packet.message.type() == RAFT_APPEND_ENTRIES && !packet.message.is_keepalive();
    if (waits) bulk_lane.push_back(packet);
    return waits;
  };
  const LogIndex index = cluster.submit(1, 100'000);
  cluster.run(5 * election_timeout);
  EXPECT_EQ(std::ranges::count_if(bulk_lane, [](const Packet& packet) { return packet.message.entries_size() > 0; }),
            2);

  cluster.heal();
  for (const Packet& packet : bulk_lane) cluster.deliver(packet);
  cluster.run(one_commit);
  EXPECT_EQ(cluster[3].applied().index, index);
  EXPECT_TRUE(cluster[1].is_leader() && cluster[1].term() == term);
}

TEST(Driver, GoesOnLeadingAndKeepsTheLogWhileAReadForAFollowerHangs) {
  Cluster cluster;
  cluster.establish(make_membership(3));
  cluster.crash(3);
  for (int entry = 0; entry < 5; ++entry) cluster.commit(1);
  cluster.run(10ms);
  cluster.compact(1, /*trailing=*/100);
  cluster.restart(1);  // The entries that the checkpoint covers are loaded without their payloads.
  cluster.elect(1);

  cluster.conditions.read = 10s;
  cluster.restart(3);
  cluster.run(5s);
  const LogIndex last = cluster.commit(1);
  cluster.run(10ms);
  cluster.compact(1);
  EXPECT_EQ(cluster.jobs_started, 1U);
  EXPECT_EQ(cluster[3].leader(), 1U);
  EXPECT_LT(cluster[3].log().last(), last);
  EXPECT_EQ(cluster[1].log().first(), cluster[3].log().last() + 1);

  cluster.run_until([&] { return cluster[3].applied().index == last; }, "not caught up");
}

TEST(Driver, IgnoresALeaderThatContradictsACommittedEntry) {
  Cluster cluster;
  cluster.establish(make_membership(3));
  const LogIndex index = cluster.commit(1);
  cluster.run(10ms);
  const Term term = cluster[1].term();
  Packet packet{2, 3, {}};
  packet.message.set_type(RAFT_APPEND_ENTRIES);
  packet.message.set_term(term + 1);
  packet.message.set_index(index);
  packet.message.set_log_term(term + 1);
  cluster.deliver(packet);
  EXPECT_EQ(cluster[3].term(), term);
  cluster.require_progress();
}

TEST(Driver, ACandidateThatCannotWinDoesNotKeepTheBestLogFromCampaigning) {
  for (unsigned seed = 1; seed <= 50; ++seed) {
    Cluster cluster({}, seed);
    cluster.establish(make_membership(3));
    // The target of a transfer skips the pre-vote. Unheard, it stays a candidate and raises its term at each timeout.
    cluster.cut(3, 1);
    cluster.cut(3, 2);
    cluster.transfer_leadership(1, 3);
    cluster.run_until([&] { return cluster[3].term() > cluster[2].term(); }, "the term does not rise");
    cluster.run_until([&] { return cluster[1].can_submit(); }, "the transfer is not given up");
    cluster.commit(1);

    cluster.crash(1);
    cluster.heal();
    EXPECT_LT(time_to_succeed(cluster, 1), 4'100ms) << "seed " << seed;
  }
}

}  // namespace
}  // namespace rookery::replica
