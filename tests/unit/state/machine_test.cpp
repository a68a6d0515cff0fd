#include "member/state/machine.hpp"

#include <fmt/core.h>

#include <random>

#include "member/state/checkpoint.hpp"
#include "support/served.hpp"
#include "wire/multi.hpp"

namespace rookery::test {
namespace {

using namespace request;
using state::Machine;
using state::Node;

const state::Rules rules{.extended_types = true, .enforce_quota = true, .max_tree_bytes = 1 << 20};

/// All that a client could ever tell about the nodes, and every total and index over them.
std::string describe(const state::Tree& tree) {
  std::string text = fmt::format("{} nodes, {} ephemeral, {} bytes\n", tree.node_count(), tree.ephemeral_count(),
                                 tree.content_bytes());
  for (std::vector<const Node*> left{tree.find("/")}; !left.empty();) {
    const Node& node = *left.back();
    left.pop_back();
    EXPECT_EQ(tree.find(node.path()), &node);
    const state::Family none;
    const state::Family& family = node.family ? *node.family : none;
    text += node.path() + wire::encode(node.stat(), node.data.bytes(), node.acl->encoded, node.acl->users, node.kind,
                                       node.owner_or_ttl(), family.created, family.name_bytes, family.descendants,
                                       family.descendant_data_bytes, tree.reapable().contains(node.id),
                                       tree.ephemerals_of(node.owner()).size());
    left.insert(left.end(), family.children.begin(), family.children.end());
  }
  return text;
}

/// A machine, fed as the log would feed it.
class Replica {
 public:
  explicit Replica(const MemoryDisk& disk = {}) {
    state::CheckpointLoader loader(machine);
    disk.load_checkpoint([&](Table table, std::uint64_t id, std::string_view value) { loader.load(table, id, value); });
    loader.finish();
  }

  bool apply(const std::string& payload) {
    state::Batch batch({1, EntryKind::command, std::make_shared<const std::string>(payload)});
    if (!machine.admit(batch)) return false;
    reply.clear();
    while (!batch.at_end()) outcome = machine.execute(batch, batch.next(), reply);
    return true;
  }

  /// The next batch, with one command: of `session`, or else of the server.
  std::string batch_of(const Request& request) const {
    state::BatchBuilder builder(rules);
    const bool is_own = request.op < wire::OpCode::close_session;
    builder.add({is_own ? state::Command::no_caller : builder.add_caller({session, 1}), request.op, request.body});
    const state::Origin origin = machine.origin_of(1);
    return builder.finish({1, origin.id, origin.last_number + 1}, to_int(machine.last_zxid()));
  }

  Error run(const Request& request) {
    EXPECT_TRUE(apply(batch_of(request)));
    if (outcome.effect == state::Outcome::Effect::attached) session = outcome.session;
    return outcome.error;
  }

  std::string describe_all() const {
    std::map<SessionId, std::string> sessions;
    for (const auto& [id, one] : machine.sessions())
      sessions[id] = wire::encode(id, one.password, one.timeout.count(), one.attach);
    std::string text = wire::encode(machine.last_zxid(), machine.origin_of(1).last_number, machine.tree().last_id());
    for (const auto& [id, one] : sessions) text += one;
    return text + describe(machine.tree());
  }

  Machine machine;
  SessionId session{};
  state::Outcome outcome;
  Buffer reply;
};

Request open_session() {
  return {state::command::open_session, state::command::open_session_body("secret", Millis(9))};
}

class RandomRequests {
 public:
  explicit RandomRequests(std::uint64_t seed) : random_(seed) {}

  std::size_t below(std::size_t bound) { return random_() % bound; }

  Request part() {
    const std::string data(below(40), static_cast<char>('a' + below(26)));
    if (below(3) == 0) return remove(path());
    if (below(3) == 0) return set_data(path(), below(9) == 0 ? wire::Bytes() : data);
    if (below(9) == 0)
      return {wire::OpCode::create_ttl, wire::encode(path(), data, acl(), CreateMode::ttl, std::int64_t{5})};
    return create(path(), data, below(2) == 0 ? CreateMode::persistent : static_cast<CreateMode>(below(5)), acl());
  }

  Request any() {
    if (below(8) == 0) return set_acl(path(), acl());
    if (below(8) == 0) return {state::command::reap, state::command::reap_body(path())};
    return below(3) == 0 ? multi({part(), part(), part()}) : part();
  }

 private:
  std::string path() {
    std::string text;
    for (std::size_t depth = 1 + below(3); depth > 0; --depth) text += {'/', static_cast<char>('a' + below(3))};
    return text;
  }
  Acl acl() { return {open_acl().front(), {permission::read, {"ip", fmt::format("10.0.0.{}", below(20))}}}; }

  std::mt19937_64 random_;
};

class Applying : public ::testing::Test {
 protected:
  Applying() { prepare(replica); }

  static void prepare(Replica& fresh) {
    fresh.run(open_session());
    fresh.run(multi({create("/zookeeper/quota/a"), create("/zookeeper/quota/a/zookeeper_limits", "countHardLimit=30"),
                     create("/zookeeper/quota/a/zookeeper_stats")}));
  }

  Replica replica;
};

TEST_F(Applying, ACheckpointGatheredUnderWritesIsTheStateAtItsStart) {
  for (std::uint64_t seed = 1; seed <= seeds(20); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    RandomRequests random(seed);
    MemoryDisk disk;
    auto original = std::make_unique<Replica>();
    prepare(*original);
    for (int round = 0; round < 15; ++round) {
      const std::string at_start = original->describe_all();
      Checkpoint checkpoint;
      state::CheckpointWriter writer(original->machine, checkpoint.records);
      std::vector<std::string> tail;
      const auto run = [&](const Request& request) {
        tail.push_back(original->batch_of(request));
        original->run(request);
      };
      do {
        for (std::size_t writes = random.below(20); writes > 0; --writes) run(random.any());
        if (random.below(20) == 0) run(close_session());
        if (random.below(10) == 0) run(open_session());
      } while (!writer.gather(1 + random.below(200)));
      disk.begin_save(std::move(checkpoint));
      disk.finish_save();

      auto loaded = std::make_unique<Replica>(disk);
      ASSERT_TRUE(loaded->describe_all() == at_start);
      for (const std::string& batch : tail) ASSERT_TRUE(loaded->apply(batch));
      ASSERT_TRUE(loaded->describe_all() == original->describe_all());
      ASSERT_EQ(loaded->machine.tree().bytes(), original->machine.tree().bytes());
      loaded->session = original->session;
      if (random.below(3) == 0) original = std::move(loaded);
    }
  }
}

TEST_F(Applying, AFailedMultiLeavesNoTrace) {
  RandomRequests random(1);
  std::vector<Request> parts;
  for (int round = 0; round < 1'000; ++round) {
    // A part stays only if all before it and itself succeed, so the multis get long.
    const std::string before = describe(replica.machine.tree());
    std::vector<Request> failing = parts;
    failing.insert(failing.end(), {random.part(), check("/missing")});
    replica.run(multi(failing));
    ASSERT_TRUE(replica.machine.changes().empty());
    ASSERT_TRUE(describe(replica.machine.tree()) == before);

    const std::size_t part_bytes = wire::encoded_size(wire::MultiHeader{}, Error{});
    const auto result = wire::decode<wire::MultiHeader>(replica.reply.view().substr(parts.size() * part_bytes));
    if (result->error == Error::ok) parts.push_back(failing[parts.size()]);
    if (parts.size() < 12) continue;
    replica.run(multi(std::exchange(parts, {})));
    ASSERT_EQ(replica.machine.changes().size(), 12);
  }
  EXPECT_GT(replica.machine.tree().node_count(), 20);
}

TEST_F(Applying, VersionsWrapRoundAndSkipTheOneThatMeansAny) {
  replica.run(create("/n"));
  Node& node = *replica.machine.tree().find("/n");
  node.version = std::numeric_limits<std::int32_t>::max();
  EXPECT_EQ(replica.run(set_data("/n", "", node.version)), Error::ok);
  EXPECT_EQ(node.version, std::numeric_limits<std::int32_t>::min());
  node.version = node.aversion = -2;
  EXPECT_EQ(replica.run(set_data("/n", "", -2)), Error::ok);
  EXPECT_EQ(replica.run(set_acl("/n", open_acl())), Error::ok);
  EXPECT_EQ(node.version, 0);
  EXPECT_EQ(node.aversion, 0);
}

TEST_F(Applying, SequenceNumbersGoOnWhileTenDigitsHoldThem) {
  const Request next = create("/n", "", CreateMode::persistent_sequential);
  const auto name = [&] {
    return replica.run(next) == Error::ok ? *wire::decode<std::string>(replica.reply.view()) : "";
  };
  std::int64_t& created = replica.machine.tree().find("/")->family->created;
  created = 2'147'483'647;
  EXPECT_EQ(name(), "/n2147483647");
  EXPECT_EQ(name(), "/n2147483648");
  created = 9'999'999'999;
  EXPECT_EQ(name(), "/n9999999999");
  EXPECT_EQ(replica.run(next), Error::sequence_exhausted);
  EXPECT_EQ(replica.run(create("/plain")), Error::ok);
}

TEST_F(Applying, EachBatchAppliesOnceAndInOrderHoweverItIsResent) {
  Replica twin;
  prepare(twin);
  std::vector<std::string> batches{state::registration({1, 7, 0}, 0)};
  twin.apply(batches.front());
  for (int count = 0; count < 50; ++count) {
    batches.push_back(twin.batch_of(create("/n", std::to_string(count), CreateMode::persistent_sequential)));
    twin.apply(batches.back());
  }
  RandomRequests random(1);
  for (std::size_t next = 0; next < batches.size();) {
    const std::size_t sent = random.below(batches.size());
    ASSERT_EQ(replica.apply(batches[sent]), sent == next);
    next += sent == next ? 1 : 0;
  }
  EXPECT_TRUE(replica.describe_all() == twin.describe_all());

  const std::string late = replica.batch_of(create("/late"));
  EXPECT_TRUE(replica.apply(state::registration({1, 9, 0}, 7)));
  EXPECT_FALSE(replica.apply(late));
  EXPECT_FALSE(replica.apply(batches.front()));
}

TEST_F(Applying, ALaterAttachVoidsTheWritesAndTheExpiryOfAnEarlierOne) {
  using namespace state::command;
  EXPECT_EQ(replica.run({attach_session, attach_session_body(replica.session, "wrong!", {})}), Error::session_expired);
  EXPECT_EQ(replica.run({attach_session, attach_session_body(replica.session, "secret", {})}), Error::ok);
  EXPECT_EQ(replica.run(create("/n")), Error::session_moved);
  replica.run({expire_session, expire_session_body(replica.session, 1, 1)});
  replica.run({expire_session, expire_session_body(replica.session, 2, 2)});
  EXPECT_EQ(replica.machine.sessions().size(), 1);
  replica.run({expire_session, expire_session_body(replica.session, 2, 1)});
  EXPECT_EQ(replica.run(create("/n")), Error::session_expired);
}

TEST_F(Applying, AFullTreeRefusesGrowthAndStillDeletes) {
  const std::string large(600'000, 'x');
  EXPECT_EQ(replica.run(create("/one", large)), Error::ok);
  EXPECT_EQ(replica.run(create("/two", large)), Error::tree_full);
  EXPECT_EQ(replica.run(set_data("/zookeeper", large)), Error::tree_full);
  EXPECT_EQ(replica.run(remove("/one")), Error::ok);
  EXPECT_EQ(replica.run(create("/two", large)), Error::ok);
}

}  // namespace
}  // namespace rookery::test
