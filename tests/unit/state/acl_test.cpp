// Compiled ACLs and cached quota figures, against the plain algorithms.

#include <fmt/core.h>

#include <random>

#include "member/state/acl_index.hpp"
#include "member/state/quota.hpp"
#include "support/served.hpp"

namespace rookery::test {
namespace {

using namespace request;

/// Picks from few values, so that entries often match, overlap and repeat.
class Picker {
 public:
  explicit Picker(std::uint64_t seed) : random_(seed) {}

  std::size_t below(std::size_t bound) { return random_() % bound; }
  std::string one_of(std::initializer_list<const char*> texts) { return texts.begin()[below(texts.size())]; }

  std::string address() {
    if (below(20) == 0) return one_of({"", "10.0.0", "10.0.0.256", "::g", "010.000.0.1"});
    if (below(3) == 0) return fmt::format("a00:{:x}::{:x}", below(4) << below(14), below(4) << below(14));
    return fmt::format("10.{}.0.{}", below(4) << below(7), below(4) << below(7));
  }

  Identity login() { return {one_of({"digest", "sasl", "x509", "world", ""}), std::to_string(below(200))}; }

  AclEntry entry() {
    const auto permissions = static_cast<std::int32_t>(below(2) == 0 ? 1U << below(6) : below(64));
    if (below(300) == 0) return {permissions, {"world", "anyone"}};
    if (below(2) == 0) return {permissions, login()};
    return {permissions, {"ip", address() + (below(3) == 0 ? "" : "/" + std::to_string(below(below(2) * 100 + 34)))}};
  }

 private:
  std::mt19937_64 random_;
};

TEST(CompiledAcls, DecideAsThePlainAlgorithmDoes) {
  std::array<int, 2> verdicts{};
  for (std::uint64_t seed = 1; seed <= seeds(100); ++seed) {
    Picker pick(seed);
    Acl entries(pick.below(1 << pick.below(9)));
    for (AclEntry& entry : entries) entry = pick.entry();
    const auto acl = std::make_shared<state::SharedAcl>(wire::encode(entries));
    for (int round = 0; round < 5; ++round) {
      state::Caller caller{.identities = {{"ip", pick.address()}}};
      // The caller logs in between the checks, so the hashes that it keeps must follow.
      for (int logins = 0; logins < 10; ++logins, caller.identities.push_back(pick.login())) {
        const std::int32_t wanted = 1 << pick.below(6) | 1 << pick.below(6);
        const bool expected = state::permits(acl->list(), caller, wanted);
        ASSERT_EQ(acl->permits(caller, wanted), expected) << "seed " << seed;
        ++verdicts[expected ? 1 : 0];
      }
    }
  }
  EXPECT_GT(verdicts[0], 500);
  EXPECT_GT(verdicts[1], 500);
}

TEST(CompiledAcls, ACheckReadsNoEntryThatDoesNotMatch) {
  Acl entries;
  for (int host = 0; host < 5'000; ++host) {
    entries.push_back({permission::read, {"ip", fmt::format("10.0.{}.{}", host / 256, host % 256)}});
    entries.push_back({permission::read, {"sasl", std::to_string(host)}});
  }
  entries.push_back({permission::write, {"sasl", "last"}});
  std::string encoded = wire::encode(entries);
  const state::AclIndex index{wire::AclList(encoded)};
  // A check that went through the entries would stop at these bytes.
  std::fill(encoded.begin() + sizeof(std::int32_t), encoded.end() - std::ssize(wire::encode(entries.back())), '\x7f');

  const state::Caller caller{.identities = {{"ip", "10.0.19.135"}, {"sasl", "last"}}};
  EXPECT_TRUE(index.permits(caller, permission::read));
  EXPECT_TRUE(index.permits(caller, permission::write));
  EXPECT_FALSE(index.permits(caller, permission::admin));
}

TEST(QuotaTexts, TheLastWellFormedNumberOfEachKeyCounts) {
  const auto figures = state::QuotaFigures::parse(
      "count=1,bytes=-1=;;count=7x,count=,countHardLimit=9223372036854775807,byteHardLimit=99999999999999999999");
  EXPECT_EQ(figures.count, 7);
  EXPECT_EQ(figures.bytes, -1);
  EXPECT_EQ(figures.count_hard_limit, std::int64_t{1} << 62);
  EXPECT_EQ(figures.byte_hard_limit, -1);
}

TEST(QuotaTexts, ALongTextIsParsedOnceForEachVersion) {
  const std::string padding(1'000, ',');
  const state::Node::Owner node = state::Node::make("zookeeper_limits");
  state::QuotaFiguresCache cache;
  node->data.assign(padding + "count=1");
  EXPECT_EQ(cache.of(*node).count, 1);
  node->data.assign(padding + "count=2");
  EXPECT_EQ(cache.of(*node).count, 1);
  ++node->version;
  EXPECT_EQ(cache.of(*node).count, 2);
}

using LongQuotas = Served;

TEST_F(LongQuotas, FollowEveryChangeAndRollback) {
  host.settings.enforce_quota = true;
  restart();
  const std::string limits = "/zookeeper/quota/q/zookeeper_limits";
  const auto at_most = [](int count) { return fmt::format("{}countHardLimit={}", std::string(1'000, ';'), count); };
  must(multi({create("/q"), create("/zookeeper/quota/q"), create(limits, at_most(2)),
              create("/zookeeper/quota/q/zookeeper_stats")}));
  must(create("/q/a"));
  EXPECT_EQ(other.call(create("/q/b")).error, Error::quota_exceeded);

  must(multi({set_data(limits, at_most(3)), create("/q/b"), check("/missing")}));
  EXPECT_EQ(other.call(create("/q/b")).error, Error::quota_exceeded);

  must(multi({set_data(limits, at_most(3)), create("/q/b"), set_data(limits, at_most(4)), create("/q/c")}));
  EXPECT_EQ(tree().find("/q")->child_count(), 3);
  EXPECT_EQ(other.call(create("/q/d")).error, Error::quota_exceeded);
}

TEST(LockQueues, AreIndexedInSlicesWhileTheyChange) {
  std::mt19937_64 random(1);
  std::vector<state::Node::Owner> nodes;
  state::Family family;
  const auto add = [&] {
    const std::string name = fmt::format("{}-{:0{}}", random() % 100, nodes.size(), random() % 4 == 0 ? 5 : 10);
    family.add(*nodes.emplace_back(state::Node::make(name)));
  };
  while (nodes.size() < 2'000) add();

  int slices = 1;
  for (; !family.build_queue(50); ++slices) {
    add();
    state::Node* leaving = nodes[random() % nodes.size()].get();
    if (family.children.contains(leaving)) family.remove(*leaving);
  }
  EXPECT_GE(slices, 2'000 / 50 - 1);
  state::Queue expected;
  for (const state::Node* child : family.children) {
    if (!state::sequence_of(child->name()).empty()) expected.insert(child);
  }
  EXPECT_TRUE(family.queue() == expected);
}

}  // namespace
}  // namespace rookery::test
