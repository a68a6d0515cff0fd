// Promise P10, which is about sick members, and the part of P6 that is about events.

#include "simulation/scripted.hpp"

namespace rookery::test {
namespace {

using namespace request;
using namespace std::chrono_literals;
using replica::Ailment;
using replica::Readiness;

class SickMembers : public Scripted {
 protected:
  const replica::Condition& condition(MemberId member) { return ensemble[member].member().condition(); }
  ::testing::AssertionResult becomes(MemberId member, Readiness readiness, Duration limit) {
    return comes_true([=, this] { return condition(member).readiness == readiness; }, limit);
  }
  /// Writes through `client` twenty times a second.
  void write_for(Duration time, std::size_t bytes = 10) {
    for (const Instant end = ensemble.timeline.now() + time; ensemble.timeline.now() < end; ensemble.run_for(50ms))
      must(set_data("/", std::string(bytes, 'x')));
  }
};

TEST_F(SickMembers, AFollowerWhoseLogHangsLetsItsClientsGoAndReturnsAfterAStablePeriod) {
  settings.read_only_enabled = true;
  found(3);
  ASSERT_TRUE(connect(client, 1) && connect(other, 3));
  ensemble[3].stall_log(1h);
  write_for(replica::log_time_limit + 200ms);
  EXPECT_EQ(condition(3).readiness, Readiness::stepped_aside);
  EXPECT_EQ(condition(3).ailment, Ailment::log);
  EXPECT_FALSE(ensemble[3].member().is_read_only());
  EXPECT_FALSE(other.is_open());
  EXPECT_FALSE(connect(other, 3));
  EXPECT_TRUE(connect(other, 2));

  ensemble[3].stall_log(0s);
  write_for(replica::stable_period - 200ms);
  EXPECT_EQ(condition(3).readiness, Readiness::stepped_aside);
  EXPECT_TRUE(becomes(3, Readiness::ready, 500ms));
}

TEST_F(SickMembers, AMemberStaysUpToDateWhileEitherOfItsDisksStalls) {
  settings.checkpoint_bytes = 100'000;
  found(3);
  ASSERT_TRUE(connect(client, 1));
  ensemble[3].stall_disk(1h);
  must(set_data("/", std::string(300'000, 'x')));
  ensemble.run_for(600ms);
  for (int write = 0; write < 500; ++write) must(set_data("/", std::string(1'000, 'x')));
  ASSERT_TRUE(ensemble[3].is_serving());
  ensemble.run_for(1ms);
  EXPECT_EQ(ensemble[3].service().machine.last_zxid(), ensemble.oracle.machine().last_zxid());
}

TEST_F(SickMembers, ARelapseDoublesTheStablePeriod) {
  found(3);
  ASSERT_TRUE(connect(client, 1));
  for (const Millis period : {replica::stable_period, 2 * replica::stable_period}) {
    ensemble[3].stall_log(3s);
    write_for(3s + period - 200ms);
    EXPECT_EQ(condition(3).readiness, Readiness::stepped_aside);
    EXPECT_TRUE(becomes(3, Readiness::ready, 500ms));
  }
}

TEST_F(SickMembers, AMemberThatHasSteppedAsideKeepsVotingAndReturnsWhenItIsNeeded) {
  settings.checkpoint_bytes = 10'000;
  found(3);
  ASSERT_TRUE(connect(client, 2));
  ensemble[3].stall_checkpoints(1h);
  must(set_data("/", std::string(10'000, 'x')));
  write_for(replica::checkpoint_time_limit + 200ms, 0);
  ASSERT_EQ(condition(3).readiness, Readiness::stepped_aside);
  EXPECT_EQ(condition(3).ailment, Ailment::checkpoint);

  ensemble[1].kill();
  must(create("/n"));
  EXPECT_TRUE(becomes(3, Readiness::ready, 4s));
  EXPECT_TRUE(holds(3, "/n"));
}

TEST_F(SickMembers, AMemberThatIsFarBehindStepsAsideEvenWithoutAHealthyMajority) {
  settings.checkpoint_bytes = 1'000;
  found(3);
  ensemble[2].kill();
  ASSERT_TRUE(connect(client, 1));
  ensemble[3].stall_checkpoints(1h);
  write_for(replica::longest_lag - 1s, 5'000);
  EXPECT_TRUE(ensemble[3].is_serving());
  write_for(2s, 5'000);
  EXPECT_EQ(condition(3).readiness, Readiness::stepped_aside);
  write_for(10s, 500);
  EXPECT_EQ(condition(3).readiness, Readiness::stepped_aside);
}

TEST_F(SickMembers, ALeaderWhoseCheckpointsHangHandsOverAndSaysWhy) {
  settings.checkpoint_bytes = 1'000;
  found(3);
  ASSERT_TRUE(connect(client, 2));
  ensemble[1].stall_checkpoints(1h);
  log::set_level(log::Level::warning);
  ::testing::internal::CaptureStderr();
  write_for(replica::lag_time_limit + 1s, 5'000);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), ::testing::HasSubstr("hands over the lead, since its"));
  EXPECT_NE(ensemble.leader(), &ensemble[1]);
  EXPECT_FALSE(ensemble[1].is_serving());
  EXPECT_TRUE(connect(other, 3));
}

TEST_F(SickMembers, WhenEveryDiskHangsNobodyLeavesAndTheLeaderStays) {
  settings.min_session_timeout = 60s;
  found(3);
  ASSERT_TRUE(connect(client, 2));
  const Term term = ensemble[1].replica().driver().term();
  for (Node& node : ensemble.nodes) node.stall_disk(20s);
  const std::int32_t write = client.post(create("/n"));
  EXPECT_FALSE(comes_true([this] { return !std::ranges::all_of(ensemble.nodes, &Node::is_serving); }, 19s));
  for (const MemberId member : {1, 2, 3}) EXPECT_EQ(condition(member).ailment, Ailment::log);
  EXPECT_EQ(reply_to(client, write).error, Error::ok);
  EXPECT_EQ(ensemble[1].replica().driver().term(), term);
}

TEST_F(SickMembers, ASessionOutlivesAStallOfEveryDiskThoughItsClientHasToMove) {
  found(3);
  ASSERT_TRUE(connect(client, 2) && connect(other, 3));
  must(create("/e", "", CreateMode::ephemeral));
  for (Node& node : ensemble.nodes) node.stall_disk(3 * timeout);
  // Once member 3 has its limit of batches in flight, it cannot even forward the client's attach to the leader.
  for (std::size_t batch = 0; batch < limits::batches_in_flight; ++batch) {
    other.post(set_data("/", "x"));
    ensemble.run_for(10ms);
  }
  for (int attempt = 0; attempt < 9; ++attempt) {
    dial(client, 3);
    ensemble.run_for(timeout / 3);
  }
  ASSERT_TRUE(connect(client, 3));
  must(set_data("/e", "still ours"));
}

TEST_F(SickMembers, ASickLeaderStaysIfNoElectionCouldSucceed) {
  found(3);
  ASSERT_TRUE(connect(client, 3));
  ensemble[1].stall_log(10s);
  ensemble[2].stall_log(10s);
  client.post(create("/n"));
  EXPECT_FALSE(comes_true([this] { return ensemble.leader() != &ensemble[1] || !client.is_open(); }, 9s));
}

TEST_F(SickMembers, APauseWithAWriteUnderWayIsNotTakenForAHungDisk) {
  found(3);
  ASSERT_TRUE(connect(client, 1) && connect(other, 3));
  ensemble[3].sync_time = 20ms;
  must(create("/n"));
  ASSERT_GT(ensemble[3].disk().unfinished_log_writes(), 0);
  ensemble[3].pause();
  write_for(replica::log_time_limit + 300ms);
  ensemble[3].resume();
  write_for(1s);
  EXPECT_TRUE(other.is_open());
}

TEST_F(SickMembers, AMemberThatHardlyRunsBetweenItsPausesIsStillFoundSick) {
  found(3);
  ASSERT_TRUE(connect(client, 1));
  ensemble[3].stall_log(1h);
  for (int round = 0; round < 6; ++round) {
    ensemble[3].pause();
    write_for(600ms);
    ensemble[3].resume();
    write_for(150ms);
  }
  EXPECT_EQ(condition(3).readiness, Readiness::stepped_aside);
}

TEST_F(SickMembers, EquallySlowCheckpointsDoNotMakeMembersStepAsideInTurn) {
  settings.checkpoint_bytes = 100'000;
  found(3);
  for (const MemberId member :
       {2, 3}) {  // Restarts 20 s apart keep the members from saving checkpoints at the same time.
    ensemble.run_for(20s);
    ensemble[member].kill();
    ensemble[member].boot();
  }
  ASSERT_TRUE(settles());
  for (Node& node : ensemble.nodes) node.save_time = 12s;
  ASSERT_TRUE(connect(client, 2));
  const auto all_serve_for = [this](Duration time) {
    bool all_serve = true;
    for (; time > 0s; time -= 1s) {
      if (!client.is_attached()) connect(client, ensemble[2].is_serving() ? 2 : 3);
      call(client, set_data("/", "x"));
      ensemble.run_for(1s);
      all_serve &= std::ranges::all_of(ensemble.nodes, &Node::is_serving);
    }
    return all_serve;
  };
  all_serve_for(70s);  // The first member to find its disk slow cannot yet know that all are, and may step aside.
  EXPECT_TRUE(all_serve_for(120s));
}

TEST_F(SickMembers, ANewLeaderIsNotReadyBeforeItKnowsWhatWasCommitted) {
  found(3);
  ASSERT_TRUE(connect(client, 1));
  ensemble[3].kill();
  must(create("/n"));
  ensemble[1].kill();
  ensemble.run_for(10s);
  ASSERT_FALSE(holds(2, "/n"));
  ensemble[3].sync_time = 500ms;
  ensemble[3].boot();
  ASSERT_TRUE(comes_true([this] { return ensemble[2].is_serving(); }, 20s));
  EXPECT_TRUE(holds(2, "/n"));
}

TEST_F(SickMembers, ADeposedLeaderStopsServingOnceItHearsOfItsSuccessor) {
  found(5);
  for (const MemberId member : {3, 4, 5}) {
    ensemble.links.block(1, member, Links::Blockage::loses);
    ensemble.links.block(member, 1, Links::Blockage::loses);
  }
  ASSERT_TRUE(comes_true([this] {
    return ensemble.leader() != nullptr && ensemble.leader() != &ensemble[1] &&
           ensemble.leader()->replica().driver().has_committed_own_term();
  }));
  EXPECT_TRUE(comes_true(
      [this] {
        return ensemble[1].replica().quorum().is_in_touch(ensemble[1].now().steady) || !ensemble[1].is_serving();
      },
      250ms));
}

TEST_F(SickMembers, AMemberThatWakesFromALongPauseAnswersNothingFromItsOldState) {
  settings.min_session_timeout = 60s;
  found(3);
  ASSERT_TRUE(connect(client, 1) && connect(other, 3));
  ensemble[3].pause();
  ensemble.links.isolate(3);
  must(create("/n"));
  ensemble.run_for(10s);
  const std::int32_t read = other.post(exists("/n"));
  ensemble[3].resume();
  EXPECT_EQ(reply_to(other, read).error, Error::connection_loss);
}

TEST_F(SickMembers, ClientsWaitOutAShortLossOfTheQuorum) {
  settings.min_session_timeout = 20s;
  found(3);
  ASSERT_TRUE(connect(client, 1) && connect(other, 3));
  for (const MemberId member : {1, 2}) ensemble.links.isolate(member);
  ensemble.run_for(4s);
  ASSERT_EQ(condition(3).readiness, Readiness::no_quorum);
  const std::int32_t read = other.post(exists("/"));
  ensemble.run_for(1s);
  EXPECT_TRUE(other.inbox.empty());
  ensemble.links.unblock_all();
  EXPECT_TRUE(comes_true([this] { return !other.inbox.empty(); }, 300ms));
  EXPECT_EQ(reply_to(other, read).error, Error::ok);
  must(create("/n"));

  const Term term = ensemble[1].replica().driver().term();
  for (Node& node : ensemble.nodes) node.pause();
  ensemble.run_for(5s);
  for (Node& node : ensemble.nodes) node.resume();
  must(create("/after"));
  EXPECT_EQ(call(other, sync()).error, Error::ok);
  EXPECT_EQ(ensemble[1].replica().driver().term(), term);
}

TEST_F(SickMembers, ClientsDoNotWaitOnAMemberThatHearsOthersServe) {
  settings.min_session_timeout = 20s;
  found(3);
  ASSERT_TRUE(connect(client, 3));
  ensemble.links.block(1, 3, Links::Blockage::loses);
  EXPECT_TRUE(comes_true([this] { return !client.is_open(); }, 3200ms));
}

TEST_F(SickMembers, ALeaderIsElectedOverLinksThatAreSlowerThanTheElectionTimeout) {
  settings.min_session_timeout = 20s;
  found(3);
  ensemble.links.quality.latency = 1s;
  ensemble.run_for(5s);
  ensemble[1].kill();
  ASSERT_TRUE(comes_true([this] { return ensemble.leader() != nullptr && ensemble[3].is_serving(); }, 30s));
  ASSERT_TRUE(connect(client, 3));
  keep_alive(client, 30s);
  must(create("/n"));
}

TEST_F(SickMembers, AMemberThatWasCutOffServesAgainOnlyOnceItHasCaughtUp) {
  found(3);
  ASSERT_TRUE(connect(client, 1));
  ensemble.links.isolate(3, Links::Blockage::loses);
  write_for(10s);
  must(create("/last"));
  ensemble[3].sync_time = 200ms;
  ensemble.links.unblock_all();
  ASSERT_TRUE(comes_true([this] { return ensemble[3].is_serving(); }));
  EXPECT_TRUE(holds(3, "/last"));
}

TEST_F(SickMembers, EachMemberCanBeWipedTheMomentThatTheOneBeforeIsReady) {
  found(3);
  ASSERT_TRUE(connect(client, 1));
  must(create("/n"));
  for (const MemberId member : {1, 2, 3, 3, 2, 1}) {
    ensemble[member].kill();
    ensemble[member].replace_disk();
    ensemble[member].boot();
    ASSERT_TRUE(becomes(member, Readiness::ready, 10s));
  }
  ASSERT_TRUE(settles());
  for (const MemberId member : {1, 2, 3}) EXPECT_TRUE(holds(member, "/n"));
}

TEST_F(SickMembers, AWipedMemberGetsReadyWhileAnotherIsDown) {
  found(5);
  ensemble[5].kill();
  ensemble[4].kill();
  ensemble[4].replace_disk();
  ensemble[4].boot();
  EXPECT_TRUE(becomes(4, Readiness::ready, 2s));
}

TEST_F(SickMembers, AFollowerWithAWrongClockShortensNeitherATimeToLiveNorTheHistory) {
  settings.extended_types = true;
  settings.reap_interval = 100ms;
  found(3);
  ensemble[2].wall_clock_error = -2h;
  ensemble[3].wall_clock_error = 2h;
  ASSERT_TRUE(connect(client, 2));
  const Zxid floor = ensemble[3].service().history.floor();
  const std::int64_t hour_ms = 3'600'000;
  must({wire::OpCode::create_ttl, create("/n", "", CreateMode::ttl).body + wire::encode(hour_ms)});
  write_for(2s, 50'000);
  EXPECT_TRUE(holds(1, "/n"));
  EXPECT_EQ(ensemble[3].service().history.floor(), floor);
}

TEST_F(SickMembers, TheLogIsKeptForAReturningMemberOnlyWhileTheDiskHasRoom) {
  settings.checkpoint_bytes = 500;
  found(3);
  ASSERT_TRUE(connect(client, 1));
  const auto entries_kept = [this] {
    return ensemble[1].replica().driver().log().last() - ensemble[1].replica().driver().log().first();
  };
  write_for(1s);
  ensemble[3].kill();
  write_for(10s, 100);
  EXPECT_LT(entries_kept(), 50);  // The leader keeps no extra entries for a member that is down.

  ensemble[3].load_time = 20s;
  ensemble[3].boot();
  write_for(10s, 100);
  EXPECT_GT(entries_kept(), 150);
  ensemble[1].free_bytes = 1'000;
  write_for(1s, 100);
  EXPECT_LT(entries_kept(), 50);
}

/// The parameter is the member that the watching client is connected to: the leader, or a follower.
class EventsAsContact : public Scripted, public ::testing::WithParamInterface<MemberId> {
 protected:
  void SetUp() override {
    found(3);
    ASSERT_TRUE(connect(client, 3) && connect(other, GetParam()));
    ASSERT_EQ(call(other, create("/lock", "", CreateMode::ephemeral)).error, Error::ok);
    ASSERT_EQ(call(other, add_watch("/", wire::AddWatchMode::persistent)).error, Error::ok);
  }

  /// Changes the watched node, and returns whether the event has reached the watcher within a millisecond.
  bool is_notified() {
    other.inbox.clear();
    must(set_data("/", "x"));
    ensemble.run_for(1ms);
    return std::ranges::count(other.inbox, wire::xid::event, &Message::xid) > 0;
  }
};

TEST_P(EventsAsContact, StopEarlyEnoughForAClientThatIsNotHeardToGiveUpFirst) {
  const Instant cut = ensemble.timeline.now();
  Instant last_event = cut;
  while (holds(1, "/lock")) {
    if (is_notified()) last_event = ensemble.timeline.now();
    ensemble.run_for(20ms);
  }
  EXPECT_GT(last_event - cut, timeout / 3);
  EXPECT_GT(ensemble.timeline.now() - last_event, timeout * 2 / 3 + 400ms);
  EXPECT_LT(ensemble.timeline.now() - cut, timeout * 5 / 4 + 300ms);
}

TEST_P(EventsAsContact, AreNeverDelayedForAClientThatPingsInTime) {
  for (int round = 0; round < 4; ++round) {
    other.post(ping());
    ensemble.run_for(timeout / 3 + 300ms);
    EXPECT_TRUE(is_notified());
  }
}

INSTANTIATE_TEST_SUITE_P(OnLeaderAndFollower, EventsAsContact, ::testing::Values(1, 2));

TEST_F(SickMembers, ALeaseCoversAnEventThatAFollowerCouldNotReport) {
  found(3);
  ASSERT_TRUE(connect(client, 1) && connect(other, 2));
  ASSERT_EQ(call(other, create("/lock", "", CreateMode::ephemeral)).error, Error::ok);
  ASSERT_EQ(call(other, get_data("/", true)).error, Error::ok);
  ensemble.run_for(timeout / 2 - 200ms);
  ensemble.links.block(2, 1, Links::Blockage::loses);
  must(set_data("/", "x"));
  ASSERT_TRUE(comes_true([this] { return !other.inbox.empty(); }, 1ms));
  const Instant last_event = ensemble.timeline.now();
  ASSERT_TRUE(comes_true([this] { return !holds(1, "/lock"); }));
  EXPECT_GT(ensemble.timeline.now() - last_event, timeout * 2 / 3);
}

}  // namespace
}  // namespace rookery::test
