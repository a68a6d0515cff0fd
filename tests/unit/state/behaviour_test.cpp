// Behaviour versions, check_czxid, and serving beside release 0.2.0.

#include <gtest/gtest.h>

#include "base/proto.hpp"
#include "member/state/checkpoint.hpp"
#include "member/state/legacy.hpp"
#include "member/state/proposal.hpp"
#include "member/state/state.pb.h"
#include "support/requests.hpp"
#include "wire/multi.hpp"

namespace rookery::test {
namespace {

using namespace request;
using state::Machine;
using wire::OpCode;

const state::Rules rules{.max_tree_bytes = 1 << 20};

enum class Release { v0_1, v0_2, present };

Request check_czxid(std::string_view path, Zxid czxid) { return {OpCode::check_czxid, wire::encode(path, czxid)}; }

/// Saves the first checkpoint of `machine`, and loads it into a new machine.
std::unique_ptr<Machine> through_checkpoint(Machine& machine, Release writer) {
  RecordSet records;
  state::CheckpointWriter(machine, records).gather(1 << 20);
  std::ranges::sort(records.records(), {}, [](const auto& record) { return std::pair(record.table, record.id); });
  auto loaded = std::make_unique<Machine>();
  state::CheckpointLoader loader(*loaded);
  for (const RecordSet::Record& record : records.records()) {
    std::string value(records.value(record));
    if (record.table == Table::state && writer != Release::present) {
      auto counters = parse_own<state::pb::StateRecord>(value);
      for (auto& origin : *counters.mutable_origins()) origin.clear_known_behaviour();
      value = counters.SerializeAsString();
    }
    loader.load(record.table, record.id, value);
  }
  loader.finish();
  return loaded;
}

/// The state of an ensemble that lists three members. Member 1 runs this release, and has a client.
class Ensemble {
 public:
  Ensemble() {
    state::CheckpointLoader(machine).finish();
    start(1, Release::present);
    const Roster roster = parse_roster("server.1=a:1:2\nserver.2=b:1:2\nserver.3=c:1:2").value_or(Roster());
    run_own(state::command::found, state::command::found_body(1, roster));
    run_own(state::command::open_session, state::command::open_session_body("secret", Millis(9)));
    caller = {outcome.session, 1};
  }

  /// Applies the registration of a member whose own state is `its_state`, or else the same as `machine`.
  void start(MemberId member, Release release, const Machine* its_state = nullptr) {
    ++starts_;
    const std::uint64_t origin = release == Release::v0_1 ? starts_ : state::legacy::marked_origin(starts_ << 32);
    const bool resets = (its_state != nullptr ? *its_state : machine).lacks_behaviours();
    auto batch =
        parse_own<state::pb::Batch>(state::registration({member, origin, 0}, machine.origin_of(member).id, resets));
    if (release != Release::present) {
      batch.clear_known_behaviour();
      batch.clear_resets_behaviours();
    }
    apply(batch.SerializeAsString());
  }

  /// Applies the empty batch with which a member registers its version again.
  void register_again(MemberId member) { apply(state::BatchBuilder(rules).finish(next_id(member), 0)); }

  /// Proposes and applies a request of the client, as a member does. Returns the error in the header of the reply.
  Error request(const Request& request) {
    auto proposal = state::make_proposal(machine, caller, request.op, request.body);
    if (!proposal) return proposal.error();
    state::BatchBuilder builder(rules);
    builder.add({builder.add_caller(caller), proposal->op, proposal->body, proposal->czxid_prefix},
                proposal->behaviour);
    apply(builder.finish(next_id(1), 0));
    if (proposal->czxid_prefix) state::legacy::answer_as_multi(proposal->op, outcome, reply);
    return outcome.error;
  }

  /// Returns the error of the part that failed, or else that of the whole multi.
  Error transact(const std::vector<Request>& parts) {
    const Error error = request(multi(parts));
    return error != Error::ok ? error : wire::failure_of_multi(reply.view());
  }

  void run_own(OpCode op, const std::string& body) {
    state::BatchBuilder builder(rules);
    builder.add({.op = op, .body = body});
    apply(builder.finish(next_id(1), 0));
  }

  void apply(const std::string& payload) {
    for (Machine* one : {twin.get(), &machine}) {
      if (one == nullptr) continue;
      state::Batch batch({1, EntryKind::command, std::make_shared<const std::string>(payload)});
      ASSERT_TRUE(one->admit(batch));
      last_behaviour = batch.behaviour;
      reply.clear();
      while (!batch.at_end()) outcome = one->execute(batch, batch.next(), reply);
    }
  }

  state::BatchId next_id(MemberId member) const {
    return {member, machine.origin_of(member).id, machine.origin_of(member).last_number + 1};
  }

  Machine machine;
  std::unique_ptr<Machine> twin;  ///< If set, another member's state, which gets the same entries.
  state::Caller caller;
  state::Outcome outcome;
  Buffer reply;
  wire::BehaviourVersion last_behaviour = 0;

 private:
  std::uint64_t starts_ = 0;
};

class Behaviour : public ::testing::Test, protected Ensemble {};

TEST_F(Behaviour, TheActiveVersionIsTheLowestOfTheMembersThatHaveStarted) {
  EXPECT_EQ(machine.active_behaviour(), wire::latest_behaviour);
  start(2, Release::v0_1);
  EXPECT_EQ(machine.active_behaviour(), 1);
  start(2, Release::v0_2);
  EXPECT_EQ(machine.active_behaviour(), 2);
  start(2, Release::present);
  register_again(1);
  EXPECT_EQ(machine.active_behaviour(), wire::latest_behaviour);
  start(2, Release::v0_2);
  EXPECT_EQ(machine.active_behaviour(), 2);
}

TEST_F(Behaviour, ARestartLeavesTheActiveVersionAloneWhileAnotherMemberIsDown) {
  start(2, Release::present);
  start(3, Release::present);
  start(2, Release::present);
  EXPECT_EQ(machine.active_behaviour(), wire::latest_behaviour);
}

TEST_F(Behaviour, ACheckpointKeepsTheVersions) {
  start(2, Release::present);
  EXPECT_EQ(through_checkpoint(machine, Release::present)->active_behaviour(), wire::latest_behaviour);
}

TEST_F(Behaviour, AMemberThatLoadsACheckpointOf020AgreesWithTheOthersFromItsRegistrationOn) {
  start(2, Release::present);
  start(3, Release::v0_2);
  twin = through_checkpoint(machine, Release::v0_2);
  const auto expect_agreement = [&](wire::BehaviourVersion active) {
    for (const MemberId member : {1, 2, 3})
      EXPECT_EQ(twin->origin_of(member).known_behaviour, machine.origin_of(member).known_behaviour) << member;
    EXPECT_EQ(machine.active_behaviour(), active);
    EXPECT_EQ(twin->active_behaviour(), active);
  };
  start(3, Release::present, twin.get());
  expect_agreement(2);
  register_again(1);
  expect_agreement(2);
  register_again(2);
  expect_agreement(wire::latest_behaviour);
}

TEST_F(Behaviour, NothingAboveTheActiveVersionIsProposed) {
  request(create("/n"));
  const std::vector parts{check_czxid("/n", machine.last_zxid()), create("/other")};
  const std::vector guarded{check_czxid("/n", machine.last_zxid()), set_data("/n", "x")};
  start(2, Release::v0_1);
  EXPECT_EQ(request(multi(guarded)), Error::unimplemented);
  start(2, Release::v0_2);
  EXPECT_EQ(request(multi(parts)), Error::unimplemented);
  start(2, Release::present);
  register_again(1);
  EXPECT_EQ(transact(parts), Error::ok);
  EXPECT_EQ(last_behaviour, 3);
  EXPECT_EQ(transact({check("/n"), set_data("/n", "x")}), Error::ok);
  EXPECT_EQ(last_behaviour, 1);
}

TEST(Batches, EachNamesTheLowestVersionThatCanApplyIt) {
  state::BatchBuilder builder(rules);
  for (const wire::BehaviourVersion needed : {1, 3, 1}) {
    builder.add({}, needed);
    builder.add({});
    EXPECT_EQ(parse_own<state::pb::Batch>(builder.finish({1, 7, 1}, 0)).behaviour(), needed);
  }
}

TEST(Batches, OneOfALaterReleaseStopsTheMember) {
  state::BatchBuilder builder(rules);
  builder.add({}, wire::latest_behaviour + 1);
  const LogEntry entry{1, EntryKind::command, std::make_shared<const std::string>(builder.finish({1, 7, 1}, 0))};
  EXPECT_THROW(state::Batch{entry}, Failure);
}

TEST_F(Behaviour, ACzxidPrefixInTheLogOf020IsApplied) {
  request(create("/n"));
  const std::int64_t czxid = to_int(machine.last_zxid());
  const auto replay = [&](std::int64_t expected, const Request& write) {
    state::BatchBuilder builder(rules);
    builder.add({.op = OpCode{-0x5206}, .body = wire::encode(expected)}, 2);
    builder.add({builder.add_caller(caller), write.op, write.body});
    const Zxid before = machine.last_zxid();
    apply(builder.finish(next_id(1), 0));
    EXPECT_EQ(to_int(machine.last_zxid()), to_int(before) + 1);
    return outcome.error;
  };
  EXPECT_EQ(replay(czxid + 1, set_data("/n", "x")), Error::bad_version);
  EXPECT_EQ(replay(czxid, set_data("/n", "x")), Error::ok);
  EXPECT_EQ(replay(0, set_data("/n", "x")), Error::ok);
  EXPECT_EQ(replay(czxid, remove("/n")), Error::ok);
  EXPECT_EQ(replay(czxid, remove("/n")), Error::no_node);
}

TEST_F(Behaviour, AWriteForOneNodeMissesAnotherThatIsCreatedInItsPlace) {
  Ensemble mixed;
  mixed.start(2, Release::v0_2);
  // A client must not be able to tell whether its multi went through the log as it was, or with a czxid prefix.
  const auto on_both = [&](const std::vector<Request>& parts) {
    const Error error = transact(parts);
    EXPECT_EQ(mixed.transact(parts), error);
    EXPECT_EQ(mixed.reply.view(), reply.view());
    EXPECT_LE(mixed.last_behaviour, 2);
    return error;
  };
  for (const Request& write : {set_data("/n", "x", 0), set_acl("/n", open_acl()), remove("/n", 0)}) {
    on_both({remove("/n")});
    on_both({create("/n")});
    const Zxid first = machine.last_zxid();
    on_both({remove("/n"), create("/n")});
    const Zxid second = machine.last_zxid();
    EXPECT_EQ(on_both({check_czxid("/n", first), write}), Error::bad_version);
    EXPECT_TRUE(machine.changes().empty() && mixed.machine.changes().empty());
    EXPECT_EQ(on_both({check_czxid("/n", second), write}), Error::ok);
  }
  EXPECT_EQ(on_both({check_czxid("/n", Zxid{1}), remove("/n")}), Error::no_node);
  EXPECT_EQ(on_both({check_czxid("/", Zxid{}), set_data("/", "x")}), Error::ok);
  on_both({create("/parent"), create("/parent/child")});
  EXPECT_EQ(on_both({check_czxid("/parent", machine.last_zxid()), remove("/parent")}), Error::not_empty);
  EXPECT_EQ(mixed.transact({check_czxid("/parent", Zxid{}), set_data("/parent", "x")}), Error::unimplemented);
  EXPECT_EQ(mixed.transact({check_czxid("/missing", Zxid{1}), create("/missing")}), Error::unimplemented);
}

TEST_F(Behaviour, CheckCzxidNeedsReadPermission) {
  request(create("/n", "", CreateMode::persistent, {{permission::write, {"world", "anyone"}}}));
  const std::vector guarded{check_czxid("/n", machine.last_zxid()), set_data("/n", "x")};
  EXPECT_EQ(transact(guarded), Error::no_auth);
  start(2, Release::v0_2);
  EXPECT_EQ(transact(guarded), Error::no_auth);
}

TEST_F(Behaviour, AMultiTakesOnlyWritesAndSetAclOnlyAsAGuardedWrite) {
  const Request guard = check_czxid("/", Zxid{});
  const Request write = set_acl("/", open_acl());
  const std::vector<std::vector<Request>> malformed{{get_data("/")},
                                                    {multi({})},
                                                    {write},
                                                    {check("/"), write},
                                                    {write, guard},
                                                    {guard, write, check("/missing")},
                                                    {guard, create("/n"), write},
                                                    {guard, set_acl("/zookeeper", open_acl())}};
  for (const auto& parts : malformed) EXPECT_EQ(request(multi(parts)), Error::marshalling_error);
  EXPECT_EQ(transact({guard, write}), Error::ok);
}

}  // namespace
}  // namespace rookery::test
