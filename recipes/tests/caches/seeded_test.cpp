// Makes random writes during cuts, delays and expiries, and then compares every snapshot with the history of the tree.

#include <random>
#include <set>

#include "cache_fixture.hpp"
#include "support/seeds.hpp"

namespace rookery::test {
namespace {

struct Version {
  Zxid czxid;
  Zxid mzxid;
  std::string data;

  auto operator<=>(const Version&) const = default;
};

using Tree = std::map<std::string, Version>;
using History = std::map<Zxid, Tree>;

Tree tree_of(const Snapshot& snapshot) {
  Tree tree;
  for (const CachedNode* node : snapshot.subtree()) tree[node->path] = {node->stat.czxid, node->stat.mzxid, node->data};
  return tree;
}

Tree part_of(Tree tree, const std::string& top, Scope scope) {
  std::erase_if(tree, [&](const auto& entry) { return !is_in_scope(entry.first, top, scope); });
  return tree;
}

class Seeded : public CacheTest {
 protected:
  /// A write may fail, as the path is random.
  void write(std::mt19937& random, const std::string& top, History& history) const {
    std::string path = top;
    for (auto depth = random() % 4; depth > 0; --depth) path += std::array{"/a", "/b", "/c"}[random() % 3];
    const std::string data = std::to_string(random());
    const auto kind = random() % 4;
    std::vector<op::Multi::Part> parts;
    Tree tree = history.rbegin()->second;
    const bool exists = tree.contains(path);
    if (exists && kind < 2) parts.emplace_back(op::Set(path, data));
    if (exists && kind >= 2) parts.emplace_back(op::Remove(path));
    if (!exists || kind == 3) parts.emplace_back(op::Create(path, data));

    const auto written = other.multi(parts);
    if (written.error == Error::no_node || written.error == Error::not_empty) return;
    const Stat stat = written->back().stat;
    exists&& kind == 2 ? void(tree.erase(path)) : void(tree[path] = {stat.czxid, stat.mzxid, data});
    history[written.zxid] = tree;
  }

  void disturb(std::mt19937& random) {
    const auto fault = random() % 6;
    if (fault == 0) proxy.cut();
    if (fault == 1) proxy.expire_sessions();
    if (fault == 2) proxy.refuse();
    if (fault == 3) proxy.delay(Millis(1 + random() % 5));
    if (fault >= 4) proxy.heal();
  }

  static void check(const std::vector<Snapshot>& seen, const History& history, const std::string& top, Scope scope) {
    std::map<std::string, Version> newest;
    std::set<Zxid> gone;
    Snapshot previous;
    for (const Snapshot& snapshot : seen) {
      ASSERT_GE(snapshot.zxid(), previous.zxid());
      for (const auto& [before, after] : snapshot.changes_since(previous)) {
        if (before && (!after || after->stat.czxid != before->stat.czxid)) gone.insert(before->stat.czxid);
      }
      const Tree shown = tree_of(snapshot);
      for (const auto& [path, version] : shown) {
        ASSERT_FALSE(gone.contains(version.czxid)) << path << " came back";
        ASSERT_TRUE(version >= std::exchange(newest[path], version)) << path << " went back";
      }

      const Tree promised = part_of(std::prev(history.upper_bound(snapshot.zxid()))->second, top, scope);
      ASSERT_TRUE(!is_stream() || shown == promised) << "it is not the tree at its zxid";
      for (const auto& [path, version] : promised) {
        const auto last = history.rbegin()->second.find(path);
        if (last == history.rbegin()->second.end() || last->second.czxid != version.czxid) continue;
        ASSERT_TRUE(shown.contains(path) && shown.at(path) >= version) << path << " is behind the snapshot's zxid";
      }
      previous = snapshot;
    }
  }
};
FOR_EACH_SOURCE(Seeded);

TEST_P(Seeded, CachesOnlyMoveForwardAndEndEqualToTheTree) {
  const std::array scopes{Scope::node, Scope::children, Scope::subtree};
  constexpr int rounds = 15;
  for (unsigned seed = 0; seed < seeds(2); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937 random(seed);
    const std::string top = "/app" + std::to_string(seed);
    options.window = Millis(random() % 3);
    options.max_concurrent_reads = 1 + random() % 8;
    // Audits are off, because they would repair a missed change and so hide it.
    options.anti_entropy = seed % 2 == 0 ? forever : Millis(10);

    const Client client = proxied({.session_timeout = patience, .min_backoff = Millis(1), .max_backoff = Millis(5)});
    std::array<std::vector<Snapshot>, scopes.size()> seen;
    std::vector<TreeCache> caches;
    std::vector<Subscription> subscriptions;
    for (const Scope scope : scopes) {
      auto keep = [&kept = seen.at(caches.size())](const CacheUpdate& update) { kept.push_back(update.snapshot); };
      subscriptions.push_back(caches.emplace_back(client, top, scope, options).listen(keep, run_inline));
    }

    History history{{Zxid{}, {}}};
    for (int round = 1; round <= rounds; ++round) {
      disturb(random);
      for (auto writes = random() % 40; writes > 0; --writes) write(random, top, history);
      if (random() % 3 != 0 && round != rounds) continue;
      proxy.heal();
      for (std::size_t at = 0; at < scopes.size(); ++at) {
        const Tree wanted = part_of(history.rbegin()->second, top, scopes.at(at));
        wait_until([&] { return caches[at].wait(patience) && tree_of(caches[at].snapshot()) == wanted; });
      }
    }
    subscriptions.clear();
    for (std::size_t at = 0; at < scopes.size(); ++at) {
      check(seen.at(at), history, top, scopes.at(at));
      EXPECT_EQ(caches[at].status().drift, 0U);
    }
  }
}

}  // namespace
}  // namespace rookery::test
