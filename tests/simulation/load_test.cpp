// Large messages, many sessions and hung volumes must not keep the members from hearing each other.

#include <list>

#include "simulation/scripted.hpp"

namespace rookery::test {
namespace {

using namespace request;
using namespace std::chrono_literals;
using replica::Resource;

class LargeMessages : public Scripted {
 protected:
  static constexpr std::size_t value_bytes = 3 * limits::mib;

  /// The value takes 6 s to cross a link, which is longer than any of the timeouts between members.
  void SetUp() override {
    settings.min_session_timeout = 60s;
    settings.max_request_bytes = value_bytes + limits::kib;
    found(3);
    ASSERT_TRUE(connect(client, 2));
    client.chunk_bytes = WireClient::unlimited;
    term = ensemble[1].replica().driver().term();
    ensemble.links.quality.bytes_per_second = value_bytes / 6;
  }

  bool has_value(MemberId member) { return holds(member, "/large"); }
  bool is_disturbed() {
    return std::ranges::any_of(ensemble.nodes, [this](Node& node) {
      return node.is_running() && (node.replica().driver().term() != term || node.replica().peers().leader() != 1 ||
                                   !node.member().condition().is_in_touch);
    });
  }
  std::size_t copies_sent(MemberId from, MemberId to) { return ensemble.links.bytes_sent(from, to) / value_bytes; }

  Term term = 0;
};

TEST_F(LargeMessages, CrossSlowLinksOnceWhileTheLeaderStaysAndSessionsAreConfirmed) {
  ASSERT_TRUE(connect(other, 3));
  ensemble.run_for(16s);  // A quarter of the timeout has now passed, so the next reply needs a confirmation.
  client.post(create("/large", std::string(value_bytes, 'x')));
  EXPECT_FALSE(comes_true([this] { return is_disturbed(); }, 8s));
  ASSERT_GT(ensemble.links.backlog(1, 3), 0U);
  other.post(ping());
  EXPECT_TRUE(comes_true([this] { return !other.inbox.empty(); }, 10ms));
  EXPECT_FALSE(comes_true([this] { return is_disturbed(); }, 12s));

  EXPECT_TRUE(has_value(1) && has_value(2) && has_value(3));
  EXPECT_EQ(copies_sent(2, 1), 1U);
  EXPECT_EQ(copies_sent(1, 2), 1U);
  EXPECT_EQ(copies_sent(1, 3), 1U);
}

TEST_F(LargeMessages, ReachAMemberThatReturnsOnceThoughTheLeaderHasToProbe) {
  ensemble[3].kill();
  ensemble.links.quality.bytes_per_second = 0;
  must(create("/large", std::string(value_bytes, 'x')));
  ensemble[1].member().hand_over();
  ASSERT_TRUE(replaces_leader(1));

  const std::size_t before = copies_sent(2, 3);
  ensemble.links.quality.latency = 300ms;
  ensemble[3].sync_time = 400ms;
  ensemble[3].boot();
  ASSERT_TRUE(comes_true([this] { return has_value(3); }));
  ensemble.run_for(2s);
  EXPECT_EQ(copies_sent(2, 3), before + 1);
}

using Forwarding = Scripted;

TEST_F(Forwarding, ABatchThatIsLostIsSentAgainWithOrWithoutReceipts) {
  found(3);
  ASSERT_TRUE(connect(client, 2));
  for (const bool has_lanes : {true, false}) {
    ensemble.links.has_lanes = has_lanes;
    ensemble.links.block(2, 1, Links::Blockage::loses);
    const std::int32_t write = client.post(set_data("/", "x"));
    ensemble.run_for(10ms);
    ensemble.links.unblock_all();
    EXPECT_EQ(reply_to(client, write).error, Error::ok);
  }
}

TEST_F(Forwarding, ABatchThatWaitsInTheLogIsNotSentAgain) {
  settings.min_session_timeout = 60s;
  found(3);
  ASSERT_TRUE(connect(client, 2));
  const LogIndex before = ensemble[1].replica().driver().log().last();
  for (Node& node : ensemble.nodes) node.stall_log(5s);
  must(create("/n"));
  EXPECT_EQ(ensemble[1].replica().driver().log().last(), before + 1);
}

/// Member 3 is down, and needs a snapshot of many chunks.
class Snapshots : public Scripted {
 protected:
  void SetUp() override {
    settings.min_session_timeout = 60s;
    settings.checkpoint_bytes = 1'000;
    found(3);
    ASSERT_TRUE(connect(client, 1));
    ensemble[3].kill();
    for (int node = 0; node < 300; ++node) must(create(fmt::format("/{}", node), std::string(100, 'x')));
    ensemble.run_for(1s);
  }

  void expect_leader_to_serve() {
    EXPECT_EQ(ensemble.leader(), &ensemble[1]);
    EXPECT_EQ(call(client, exists("/0")).error, Error::ok);
  }
};

TEST_F(Snapshots, WaitForTheSendersVolumeWithOneJob) {
  ensemble[1].stall_checkpoints(1h);
  ensemble[3].boot();
  ensemble.run_for(4s);
  EXPECT_EQ(ensemble[1].queued_jobs(Resource::data_volume), 1U);
  expect_leader_to_serve();
  ensemble[1].stall_checkpoints(0s);
  EXPECT_TRUE(comes_true([this] { return holds(3, "/299"); }));
}

TEST_F(Snapshots, WaitForTheReceiversVolumeWithOneWindowOfChunks) {
  ensemble[3].stall_checkpoints(1h);
  ensemble[3].boot();
  ensemble.run_for(20s);
  EXPECT_EQ(ensemble[3].queued_jobs(Resource::data_volume), 8U);
  EXPECT_NE(ensemble[1].replica().peers().reachable(3, ensemble[1].now().steady), nullptr);
  expect_leader_to_serve();
  ensemble[3].stall_checkpoints(0s);
  EXPECT_TRUE(comes_true([this] { return holds(3, "/299"); }));
  EXPECT_EQ(ensemble.snapshots_installed, 1U);
}

TEST_F(Snapshots, AreNotSentAgainAndAgainWhileTheReceiversLogHangs) {
  ensemble[3].stall_log(1h);
  ensemble[3].boot();
  log::set_level(log::Level::info);
  ::testing::internal::CaptureStderr();
  ensemble.run_for(10s);
  const std::string logged = ::testing::internal::GetCapturedStderr();
  log::set_level(log::Level::error);
  std::size_t starts = 0;
  for (std::size_t at = logged.find("sending member 3"); at != std::string::npos;
       at = logged.find("sending member 3", at + 1))
    ++starts;
  EXPECT_THAT(starts, ::testing::AllOf(::testing::Ge(1U), ::testing::Le(6U)));
  ensemble[3].stall_log(0s);
  EXPECT_TRUE(settles());
}

using ManySessions = Scripted;

TEST_F(ManySessions, AreGrantedReportedConfirmedAndExpiredInSlices) {
  found(3);
  std::list<WireClient> crowd(2'500);
  MemberId member = 2;
  for (WireClient& one : crowd) {
    one.dial(ensemble[member], fmt::format("10.0.0.{}", ensemble.dice.below(250)));
    one.send_handshake(timeout);
    member = 5 - member;
  }
  ASSERT_TRUE(comes_true([&] { return std::ranges::all_of(crowd, &WireClient::is_attached); }));

  ensemble[1].kill();
  ASSERT_TRUE(replaces_leader(1));
  const replica::Leases& leases = ensemble.leader()->replica().session_tracker().leases();
  const auto has_lease = [&](const WireClient& one) { return leases.contains(one.session); };
  ASSERT_TRUE(comes_true([&] { return std::ranges::any_of(crowd, has_lease); }));
  EXPECT_FALSE(std::ranges::all_of(crowd, has_lease));
  EXPECT_TRUE(comes_true([&] { return std::ranges::all_of(crowd, has_lease); }, 10ms));

  // Without a leader, all these replies wait for their confirmations at once.
  ensemble.run_for(timeout / 3);
  ensemble.links.isolate(2);
  ensemble.run_for(1100ms);
  for (WireClient& one : crowd) one.post(ping());
  ensemble.run_for(10ms);
  ensemble.links.unblock_all();
  EXPECT_TRUE(comes_true(
      [&] { return std::ranges::none_of(crowd, [](const WireClient& one) { return one.inbox.empty(); }); }, 300ms));

  ensemble.run_for(timeout - 300ms);
  EXPECT_EQ(ensemble.oracle.machine().sessions().size(), crowd.size());
  EXPECT_TRUE(
      comes_true([this] { return ensemble.oracle.machine().sessions().empty(); }, 500ms + replica::leader_lease));
}

}  // namespace
}  // namespace rookery::test
