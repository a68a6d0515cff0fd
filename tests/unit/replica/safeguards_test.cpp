// For each of the driver's safeguards, a scenario that succeeds with the safeguard and fails without it.

#include <gtest/gtest.h>

#include "unit/replica/cluster.hpp"

namespace rookery::replica {
namespace {

using Story = void (*)(Cluster&);

std::string ending(Story story, std::optional<Safeguard> waived = std::nullopt) {
  try {
    Cluster cluster({waived});
    story(cluster);
    return "well";
  } catch (const Violation& violation) {
    return violation.what();
  }
}

/// Keeps in `kept` the first packet from now on that `is_wanted` picks.
void keep_first(Cluster& cluster, std::optional<Packet>& kept, const std::function<bool(const Packet&)>& is_wanted) {
  cluster.watches = [&kept, is_wanted](const Packet& packet) {
    if (!kept && is_wanted(packet)) kept = packet;
  };
}

bool is_append_to(const Packet& packet, DiskId to) {
  return packet.to == to && packet.message.type() == RAFT_APPEND_ENTRIES && !packet.message.is_commit_notice();
}

void commit_change(Cluster& cluster, DiskId leader, const Membership& next) {
  require(cluster.change_membership(leader, next), "the change is refused");
  cluster.run_until([&] { return cluster[leader].can_change_membership(); }, "the change is not committed");
}

void entry_is_replaced_while_its_write_is_queued(Cluster& cluster) {
  cluster.establish(make_membership(5));
  cluster.stall_disk(3);
  for (const DiskId other : {2, 4, 5}) cluster.cut(1, other);
  cluster.submit(1);
  cluster.run(10ms);
  cluster.crash(1);

  // The next leader's first entry takes the same index. Only 2 and 4 sync it, so the commit depends on 3.
  cluster.drops = [](const Packet& packet) { return is_append_to(packet, 5); };
  cluster.elect(2);
  cluster.run(10ms);
  while (cluster.queued_writes(3) > 0) {
    cluster.sync(3, 1);
    cluster.run(10ms);
  }
  require(cluster[2].committed() == cluster[2].log().last(), "not committed");
}

TEST(Safeguard, IgnoreOverwrittenWrites) {
  EXPECT_EQ(ending(entry_is_replaced_while_its_write_is_queued), "well");
  EXPECT_EQ(ending(entry_is_replaced_while_its_write_is_queued, Safeguard::ignore_overwritten_writes),
            "a commit without a durable majority");
}

void first_entries_come_again_after_a_checkpoint(Cluster& cluster) {
  cluster.establish(make_membership(3));
  std::optional<Packet> first;
  keep_first(cluster, first,
             [](const Packet& packet) { return is_append_to(packet, 4) && packet.message.index() == 0; });
  commit_change(cluster, 1, make_membership(3, 1));
  cluster.require_progress();
  cluster.run(10ms);
  cluster.compact(4);
  cluster.deliver(first.value());
  cluster.require_progress();
}

TEST(SafeguardDeathTest, SkipCheckpointedEntries) {
  EXPECT_EQ(ending(first_entries_come_again_after_a_checkpoint), "well");
  // libraft reads past the end of the entries. If it survives that, the driver's check on their index fails.
  EXPECT_DEATH(ending(first_entries_come_again_after_a_checkpoint, Safeguard::skip_checkpointed_entries), "");
}

void rejection_comes_again_after_catching_up(Cluster& cluster) {
  cluster.establish(make_membership(3));
  std::optional<Packet> rejection;
  keep_first(cluster, rejection, [](const Packet& packet) { return packet.message.rejected() != 0; });
  cluster.cut(1, 3);
  cluster.commit(1);
  cluster.heal();
  cluster.run(2 * heartbeat_interval);

  // The rejection arrives again while the leader waits for the member to acknowledge a later entry.
  int copies = 0;
  cluster.watches = [&](const Packet& packet) {
    copies += is_append_to(packet, 3) ? packet.message.entries_size() : 0;
  };
  cluster.cut(3, 1);
  cluster.commit(1);
  cluster.deliver(rejection.value());
  cluster.run(3 * heartbeat_interval);
  require(copies == 1, "an entry is sent twice");
  cluster.heal();
  cluster.require_progress();
}

TEST(Safeguard, DropStaleRejections) {
  EXPECT_EQ(ending(rejection_comes_again_after_catching_up), "well");
  EXPECT_EQ(ending(rejection_comes_again_after_catching_up, Safeguard::drop_stale_rejections),
            "an entry is sent twice");
}

/// The harm is done by an index that libraft leaves uninitialised, which no test can choose. So this looks at the
/// reply itself: it bears the present term, and the leader will believe whatever it says.
void append_from_the_leaders_earlier_term_arrives(Cluster& cluster) {
  cluster.establish(make_membership(3));
  std::optional<Packet> late;
  keep_first(cluster, late, [](const Packet& packet) { return is_append_to(packet, 3); });
  cluster.commit(1);
  cluster.restart(1);
  cluster.elect(1);
  cluster.require_progress();

  std::optional<Packet> reply;
  keep_first(cluster, reply, [](const Packet& packet) { return packet.from == 3; });
  cluster.deliver(late.value());
  require(reply.value().message.term() == cluster[1].term(), "the reply hides the term");
  require(reply->message.index() == 0 && reply->message.rejected() == 0, "the reply speaks of the log");
}

TEST(Safeguard, ClearStaleReplies) {
  EXPECT_EQ(ending(append_from_the_leaders_earlier_term_arrives), "well");
  EXPECT_EQ(ending(append_from_the_leaders_earlier_term_arrives, Safeguard::clear_stale_replies),
            "the reply speaks of the log");
}

void member_gets_a_change_behind_a_command_and_then_leads(Cluster& cluster) {
  cluster.establish(make_membership(3));
  cluster.cut(1, 3);
  cluster.commit(1);
  commit_change(cluster, 1, make_membership(3, 1));
  cluster.heal();
  cluster.require_progress();

  cluster.transfer_leadership(1, 3);
  cluster.run_until([&] { return cluster[3].can_change_membership(); }, "leadership is not transferred");
  commit_change(cluster, 3, make_membership(3, 2));
}

TEST(SafeguardDeathTest, SplitBeforeChanges) {
  EXPECT_EQ(ending(member_gets_a_change_behind_a_command_and_then_leads), "well");
  EXPECT_DEATH(ending(member_gets_a_change_behind_a_command_and_then_leads, Safeguard::split_before_changes),
               "check failed.*raft_step");
}

void member_gets_two_changes_at_once_and_loses_the_second(Cluster& cluster) {
  cluster.establish(make_membership(5));
  cluster.cut(1, 3);
  commit_change(cluster, 1, make_membership(5, 1));
  cluster.heal();
  for (const DiskId other : {2, 4, 5, 6, 7}) cluster.cut(1, other);
  cluster.change_membership(1, make_membership(5, 2));
  cluster.run_until([&] { return cluster[3].log().membership() == make_membership(5, 2); }, "not replicated");

  cluster.crash(1);
  cluster.elect(2);
  cluster.require_progress();
  require(cluster[3].log().membership() == make_membership(5, 1), "not rolled back");
}

TEST(SafeguardDeathTest, CommitPreviousChange) {
  EXPECT_EQ(ending(member_gets_two_changes_at_once_and_loses_the_second), "well");
  EXPECT_DEATH(ending(member_gets_two_changes_at_once_and_loses_the_second, Safeguard::commit_previous_change),
               "check failed.*configuration");
}

void sole_voter_loses_an_entry_that_its_observer_has(Cluster& cluster) {
  cluster.establish(make_membership(1, 1));
  cluster.stall_disk(1);
  cluster.submit(1);
  cluster.run(10ms);
  cluster.restart(1);
  cluster.require_progress();
}

TEST(Safeguard, RaiseTermWhenAlone) {
  EXPECT_EQ(ending(sole_voter_loses_an_entry_that_its_observer_has), "well");
  EXPECT_EQ(ending(sole_voter_loses_an_entry_that_its_observer_has, Safeguard::raise_term_when_alone),
            "committed entries differ");
}

void leader_loses_its_demotion_of_the_other_voter(Cluster& cluster) {
  cluster.establish(make_membership(2));
  cluster.stall_disk(1);
  cluster.change_membership(1, make_membership(1, 1));
  cluster.run(10ms);
  cluster.restart(1);
  cluster.require_progress();
}

TEST(Safeguard, SyncOwnChangeFirst) {
  EXPECT_EQ(ending(leader_loses_its_demotion_of_the_other_voter), "well");
  EXPECT_EQ(ending(leader_loses_its_demotion_of_the_other_voter, Safeguard::sync_own_change_first), "no progress");
}

void leader_of_two_is_asked_to_give_up_its_vote(Cluster& cluster) {
  cluster.establish(make_membership(2));
  Membership next = make_membership(2);
  next.members.front().is_voter = false;
  cluster.change_membership(1, next);
  cluster.run(3 * election_timeout);
  cluster.require_progress();
}

TEST(Safeguard, KeepLeaderAVoter) {
  EXPECT_EQ(ending(leader_of_two_is_asked_to_give_up_its_vote), "well");
  EXPECT_EQ(ending(leader_of_two_is_asked_to_give_up_its_vote, Safeguard::keep_leader_a_voter),
            "two leaders in one term");
}

/// Member 2 needs the vote of member 3, which believes that it is still an observer and so never campaigns.
void leader_dies_before_an_observer_hears_of_its_promotion(Cluster& cluster) {
  cluster.establish(make_membership(2, 1));
  cluster.cut(1, 3);
  commit_change(cluster, 1, make_membership(3));
  cluster.crash(1);
  cluster.require_progress();
}

TEST(Safeguard, VoteInAnyRole) {
  EXPECT_EQ(ending(leader_dies_before_an_observer_hears_of_its_promotion), "well");
  EXPECT_EQ(ending(leader_dies_before_an_observer_hears_of_its_promotion, Safeguard::vote_in_any_role), "no progress");
}

TEST(Safeguard, ForgetSilentLeader) {
  EXPECT_EQ(ending(leader_dies_before_an_observer_hears_of_its_promotion), "well");
  EXPECT_EQ(ending(leader_dies_before_an_observer_hears_of_its_promotion, Safeguard::forget_silent_leader),
            "no progress");
}

void one_survivor_has_the_best_log_and_the_other_the_highest_term(Cluster& cluster) {
  cluster.establish(make_membership(3));
  // A transferee skips the pre-vote, so if nobody hears it, it raises its term at each try.
  cluster.cut(3, 1);
  cluster.cut(3, 2);
  cluster.transfer_leadership(1, 3);
  cluster.run_until([&] { return cluster[3].term() > cluster[2].term() + 3; }, "the term does not rise");
  cluster.commit(1);

  cluster.crash(1);
  cluster.restart(3);
  cluster.heal();
  cluster.require_progress();
}

TEST(Safeguard, TellTermInRefusals) {
  EXPECT_EQ(ending(one_survivor_has_the_best_log_and_the_other_the_highest_term), "well");
  EXPECT_EQ(ending(one_survivor_has_the_best_log_and_the_other_the_highest_term, Safeguard::tell_term_in_refusals),
            "no progress");
}

}  // namespace
}  // namespace rookery::replica
