// Importing, restoring or recovering data on one member must never leave two ensembles serving at the same time.

#include "simulation/scripted.hpp"

namespace rookery::test {
namespace {

using namespace request;
using namespace std::chrono_literals;
using replica::Readiness;

class Founding : public Scripted {
 protected:
  enum class Source { restored, recovered };

  /// Leaves three stopped members, whose checkpoints hold the node /n and one session.
  void SetUp() override {
    settings.checkpoint_bytes = 1;
    found(3);
    ASSERT_TRUE(connect(client, 1));
    must(create("/n"));
    ensemble.run_for(1s);
    for (Node& node : ensemble.nodes) {
      node.kill();
      ensemble.oracle.ignore(node.id());
    }
  }

  /// Makes that member the only voter of a new ensemble, as the offline commands do.
  void refound(MemberId member, Source source) {
    Node& node = ensemble[member];
    const std::unique_ptr<SnapshotWriter> writer = node.write_snapshot();
    node.load_checkpoint([&](Table table, std::uint64_t id, std::string_view value) {
      if (table == Table::history_index) return;
      const replica::Position position{.index = 1'000,
                                       .term = 100,
                                       .membership_index = 1'000,
                                       .membership = {member, {{node.disk_id(), member, true}}},
                                       .replaces_log = true,
                                       .awaits_majority = source == Source::restored};
      writer->write(table, id, table == Table::position ? position.encode() : std::string(value));
    });
    writer->commit();
  }

  void start_empty(MemberId member) {
    ensemble[member].kill();
    ensemble[member].replace_disk();
    ensemble[member].boot();
  }

  /// Runs for `time`, and returns whether members of two ensembles ever serve at the same moment.
  bool splits(Duration time) {
    return ensemble.run_until(
        [this] {
          std::set<std::uint64_t> serving;
          for (Node& node : ensemble.nodes) {
            if (node.is_serving()) serving.insert(node.service().machine.ensemble());
          }
          return serving.size() > 1;
        },
        time);
  }

  Readiness readiness(MemberId member) { return ensemble[member].member().condition().readiness; }
  bool all_are_ready() {
    return std::ranges::all_of(ensemble.nodes, [](Node& node) { return node.member().is_ready(); });
  }
};

TEST_F(Founding, ARestoredMemberWaitsWhileTheOthersKeepTheirEnsemble) {
  refound(1, Source::restored);
  for (Node& node : ensemble.nodes) node.boot();
  EXPECT_FALSE(splits(20s));
  EXPECT_EQ(readiness(1), Readiness::awaiting_members);
  EXPECT_TRUE(ensemble[2].is_serving() && ensemble[3].is_serving());

  start_empty(2);
  EXPECT_TRUE(comes_true([this] { return ensemble[1].is_serving(); }));
  EXPECT_FALSE(splits(5s));
  start_empty(3);
  EXPECT_TRUE(comes_true([this] { return all_are_ready(); }));
  EXPECT_TRUE(holds(3, "/n"));
}

TEST_F(Founding, ARestoredMemberWaitsForALinkAndNotForACatchUp) {
  refound(1, Source::restored);
  ensemble[1].boot();
  ensemble.run_for(3 * timeout);
  EXPECT_EQ(readiness(1), Readiness::awaiting_members);
  EXPECT_NE(ensemble[1].service().machine.find_session(client.session), nullptr)
      << "the session has expired during the wait";

  ensemble[2].load_time = 1h;
  start_empty(2);
  EXPECT_TRUE(comes_true([this] { return ensemble[1].is_serving(); }, 500ms));
}

TEST_F(Founding, AnEmptyMemberGivesOnlyOneOfTwoRestoredMembersItsMajority) {
  refound(1, Source::restored);
  refound(3, Source::restored);
  ensemble.links.block(1, 3, Links::Blockage::loses);
  ensemble[1].boot();
  ensemble[3].boot();
  start_empty(2);
  EXPECT_FALSE(splits(20s));
  EXPECT_TRUE(ensemble[2].is_serving());
}

TEST_F(Founding, ARecoveredMemberGivesWayToAnEnsembleThatStartsWithIt) {
  refound(1, Source::recovered);
  for (Node& node : ensemble.nodes) node.boot();
  EXPECT_FALSE(splits(10s));
  EXPECT_EQ(readiness(1), Readiness::giving_way);

  ensemble.links.isolate(1);
  ensemble.links.close_all(1);
  EXPECT_FALSE(splits(10s));
}

TEST_F(Founding, ARecoveredMemberServesAloneAndBesideAnOldMemberWithoutALeader) {
  refound(1, Source::recovered);
  ensemble[1].boot();
  ASSERT_TRUE(comes_true([this] { return ensemble[1].is_serving(); }, 500ms));
  ensemble[2].boot();
  EXPECT_FALSE(comes_true([this] { return !ensemble[1].is_serving(); }, 5s));

  ensemble[3].boot();
  EXPECT_FALSE(splits(10s));
  EXPECT_EQ(readiness(1), Readiness::giving_way);
  start_empty(2);
  EXPECT_TRUE(comes_true([this] { return ensemble[1].is_serving() && ensemble[2].is_serving(); }));
}

TEST_F(Founding, ARecoveredMemberThatAMajorityHasJoinedGivesWayToNobody) {
  refound(1, Source::recovered);
  ensemble[1].boot();
  start_empty(2);
  ASSERT_TRUE(comes_true([this] { return ensemble[2].member().is_ready(); }));

  refound(3, Source::recovered);
  ensemble[3].boot();
  EXPECT_FALSE(splits(10s));
  EXPECT_TRUE(ensemble[1].is_serving());
  EXPECT_EQ(readiness(3), Readiness::giving_way);
}

}  // namespace
}  // namespace rookery::test
