// Founding an ensemble, changing its members, and bringing a member up to date.

#include "simulation/scripted.hpp"
#include "wire/extension.pb.h"

namespace rookery::test {
namespace {

using namespace request;
using namespace std::chrono_literals;
using ::testing::HasSubstr;

class Members : public Scripted {
 protected:
  wire::pb::MembersChanged change(const Roster& joining, const std::string& leaving = "") {
    wire::pb::MembersChanged outcome;
    EXPECT_TRUE(outcome.ParseFromString(must(change_members(text_of(joining), leaving)).body));
    return outcome;
  }
  void dial_read_only(WireClient& who, MemberId member) {
    Buffer frame;
    wire::write_frame(frame, wire::ConnectRequest{.timeout_ms = 6'000}, true);
    who.dial(ensemble[member]);
    who.send_bytes(frame.view());
    ensemble.run_for(10ms);
  }
};

TEST_F(Members, FoundAnEnsembleOnceEveryVoterIsUpAndDoNotWaitForObservers) {
  for (int member = 1; member <= 4; ++member) ensemble.add(roster_of(3, 1));
  ensemble[1].boot();
  ensemble[2].boot();
  ensemble.run_for(20s);
  EXPECT_EQ(ensemble[1].disk().last_index(), 0);
  EXPECT_FALSE(connect(client, 1));

  ensemble[3].boot();
  EXPECT_TRUE(comes_true([this] { return ensemble[3].is_serving(); }, 500ms));
  ensemble[4].boot();
  EXPECT_TRUE(settles());
}

TEST_F(Members, OnEmptyDisksDoNotOutvoteTheOneWithTheData) {
  found(3);
  ASSERT_TRUE(connect(client, 3));
  must(create("/n"));
  for (const MemberId member : {1, 2}) {
    ensemble[member].kill();
    ensemble[member].replace_disk();
    ensemble[member].boot();
  }
  ensemble.run_for(20s);
  for (Node& node : ensemble.nodes) EXPECT_FALSE(node.is_serving());
  EXPECT_TRUE(holds(3, "/n"));
}

TEST_F(Members, OnEmptyDisksFoundNoEnsembleWhileAnUnlistedMemberHasTheData) {
  found(3);
  ASSERT_TRUE(connect(client, 1));
  must(create("/n"));
  ensemble.add(roster_of(4)).boot();
  ensemble.run_for(1s);
  ASSERT_EQ(change({line_of(4)}).reason(), "");
  ASSERT_TRUE(settles());
  for (const MemberId reached : {1, 3}) {
    SCOPED_TRACE(reached);
    for (const MemberId member : {1, 2, 3}) {
      ensemble[member].kill();
      ensemble[member].replace_disk();
    }
    ensemble.links.unblock_all();
    for (const MemberId member : {1, 2, 3}) {
      if (member != reached) ensemble.links.block(4, member, Links::Blockage::loses);
      ensemble[member].boot();
    }
    ensemble.run_for(20s);
    for (const MemberId member : {1, 2, 3}) EXPECT_EQ(ensemble[member].disk().last_index(), 0);
    EXPECT_TRUE(holds(4, "/n"));
  }
}

TEST_F(Members, GrowFromASingleServerWithItsDataAndItsClients) {
  ensemble.add({}).boot();
  ASSERT_TRUE(settles());
  ASSERT_TRUE(connect(client, 1));
  must(create("/e", "", CreateMode::ephemeral));
  ASSERT_EQ(change({line_of(1)}).reason(), "");
  ensemble.add(roster_of(3)).boot();
  ensemble.add(roster_of(3)).boot();
  ensemble.run_for(500ms);
  ASSERT_EQ(change({line_of(2), line_of(3)}).reason(), "");
  EXPECT_EQ(ensemble.oracle.membership().second.voters(), 3);
  ASSERT_TRUE(settles());

  ensemble[1].kill();
  ASSERT_TRUE(replaces_leader(1));
  ASSERT_TRUE(connect(client, 3));
  must(set_data("/e", "still ours"));
}

TEST_F(Members, KeepServingWhenAJoiningMemberHasAnEnsembleOfItsOwn) {
  ensemble.add({}).boot();
  ASSERT_TRUE(settles());
  ASSERT_TRUE(connect(client, 1));
  ensemble.add(roster_of(3)).boot();
  ensemble.add({}).boot();
  ensemble.oracle.ignore(3);
  ensemble[2].stall_log(1s);
  ensemble.links.block(2, 3, Links::Blockage::loses);
  ensemble.run_for(500ms);
  ASSERT_EQ(change(roster_of(3)).reason(), "");
  EXPECT_TRUE(comes_true([this] { return ensemble[2].member().is_ready(); }));
  must(create("/n"));
}

TEST_F(Members, RefuseAChangeThatWouldLoseTheQuorum) {
  found(3);
  ASSERT_TRUE(connect(client, 1));
  ensemble[3].kill();
  ensemble.run_for(10ms);
  for (const auto& refusal : {change({}, "2"), change({line_of(4), line_of(5)})}) {
    EXPECT_EQ(Error{refusal.error()}, Error::new_config_no_quorum);
    EXPECT_THAT(refusal.reason(), HasSubstr("no majority"));
  }
  EXPECT_EQ(ensemble.oracle.machine().roster(), roster_of(3));
  EXPECT_EQ(change({line_of(4, true)}).reason(), "");
  must(create("/n"));
}

TEST_F(Members, RegainTheirQuorumWithALeaderAndNotWithALink) {
  found(3);
  ensemble[2].kill();
  ensemble[3].kill();
  ASSERT_TRUE(comes_true([this] { return ensemble.leader() == nullptr && !ensemble[1].is_serving(); }));
  ensemble[2].boot();
  ASSERT_TRUE(comes_true([this] { return ensemble[1].is_serving(); }));
  EXPECT_NE(ensemble.leader(), nullptr);
}

TEST_F(Members, RemoveTheirLeader) {
  found(3);
  ASSERT_TRUE(connect(client, 2));
  EXPECT_EQ(change({}, "1").reason(), "");
  ensemble[1].kill();
  must(create("/n"));
  EXPECT_TRUE(settles());
}

TEST_F(Members, IgnoreAMemberOfAnotherEnsemble) {
  found(3);
  Node& stranger = ensemble[3];
  stranger.kill();
  stranger.replace_disk();
  stranger.settings.servers = {};
  ensemble.oracle.ignore(3);
  ensemble.links.isolate(3);
  stranger.boot();
  ASSERT_TRUE(comes_true([&] { return stranger.is_serving(); }));
  ASSERT_TRUE(connect(other, 3));
  ASSERT_EQ(call(other, create("/theirs")).error, Error::ok);

  ::testing::internal::CaptureStderr();
  ensemble.links.unblock_all();
  ensemble.run_for(1s);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("member 3 belongs to another ensemble"));

  ASSERT_TRUE(connect(client, 1));
  must(create("/ours"));
  ensemble.run_for(1s);
  EXPECT_EQ(ensemble.oracle.membership().second.find(stranger.disk_id()), nullptr);
  EXPECT_TRUE(holds(3, "/theirs"));
  EXPECT_FALSE(holds(3, "/ours") || holds(1, "/theirs"));
}

TEST_F(Members, WithoutAQuorumServeOnlyReadsAndOnlyToReadOnlyClients) {
  settings.read_only_enabled = true;
  found(3);
  ASSERT_TRUE(connect(client, 3));
  must(create("/n", "kept"));
  ensemble.links.isolate(3);
  ASSERT_TRUE(comes_true([this] { return !client.is_open(); }, timeout * 2 / 3));
  EXPECT_FALSE(connect(client, 3));

  dial_read_only(other, 3);
  ASSERT_TRUE(other.is_attached());
  keep_alive(other, 2 * timeout);
  EXPECT_EQ(call(other, get_data("/n")).as<wire::DataReply>().data, "kept");
  EXPECT_EQ(call(other, set_data("/n", "")).error, Error::not_read_only);

  ensemble.links.unblock_all();
  EXPECT_TRUE(settles());
  EXPECT_FALSE(other.is_open());
}

TEST_F(Members, CatchUpFromOneSnapshotThoughTheLeaderSavesMoreCheckpointsMeanwhile) {
  settings.checkpoint_bytes = 500;
  found(3);
  ASSERT_TRUE(connect(client, 1));
  ensemble[3].kill();
  for (int node = 0; node < 300; ++node) must(create("/n", "", CreateMode::persistent_sequential));

  ensemble.links.quality.latency = 40ms;
  ensemble[3].boot();
  for (int write = 0; write < 100; ++write) must(set_data("/", std::string(600, 'x')));
  EXPECT_TRUE(ensemble[3].is_serving());
  EXPECT_EQ(ensemble.snapshots_installed, 1);
}

TEST_F(Members, ThatInstallSnapshotsAtOnceStillHearEachOther) {
  settings.checkpoint_bytes = 500;
  found(5);
  ASSERT_TRUE(connect(client, 1));
  ensemble[4].kill();
  ensemble[5].kill();
  for (int write = 0; write < 100; ++write) must(set_data("/", "x"));
  for (const MemberId member : {4, 5}) {
    ensemble.links.block(1, member, Links::Blockage::delays);
    ensemble[member].boot();
  }
  ensemble.run_for(300ms);
  ensemble.links.block(4, 5, Links::Blockage::loses);
  ensemble.links.block(5, 4, Links::Blockage::loses);
  ensemble.links.unblock(1, 4);
  ensemble.links.unblock(1, 5);
  ASSERT_TRUE(comes_true([this] { return ensemble.snapshots_installed == 2; }));
  ensemble.links.unblock_all();
  ASSERT_TRUE(settles());
  ensemble.run_for(300ms);
  EXPECT_NE(ensemble[4].replica().peers().reachable(5, ensemble[4].now().steady), nullptr);
}

}  // namespace
}  // namespace rookery::test
