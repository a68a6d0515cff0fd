#include <atomic>
#include <ranges>

#include "cache_fixture.hpp"

namespace rookery::test {
namespace {

using Following = CacheTest;
using Faults = CacheTest;
FOR_EACH_SOURCE(Following);
FOR_EACH_SOURCE(Faults);

const Acl no_reading{{permission::all & ~permission::read, {"world", "anyone"}}};

Contents many(int count, const std::string& data = "") {
  Contents nodes{{"/app", ""}};
  for (int number = 0; number < count; ++number) nodes["/app/" + std::to_string(number)] = data;
  return nodes;
}

TEST_P(Following, EachScopeThroughTheLifeOfItsRoot) {
  const Client client = direct(lasting);
  const TreeCache node(client, "/app", Scope::node, options);
  const TreeCache children(client, "/app", Scope::children, options);
  const TreeCache subtree(client, "/app", Scope::subtree, options);
  const auto expect_all = [&](const Contents& tree) {
    for (const auto& [cache, scope] :
         {std::pair(&node, Scope::node), {&children, Scope::children}, {&subtree, Scope::subtree}}) {
      Contents part = tree;
      std::erase_if(part, [in = scope](const auto& entry) { return !is_in_scope(entry.first, "/app", in); });
      cache->wait(patience).check();
      expect_soon(*cache, part);
    }
  };
  expect_all({});
  EXPECT_EQ(subtree.status().source, GetParam());

  for (int life = 0; life < 2; ++life) {
    Contents tree{{"/app", "root"}, {"/app/a", "1"}, {"/app/a/deep", "2"}, {"/app/b", "3"}};
    make(tree);
    expect_all(tree);
    for (auto& [path, data] : tree) other.set(path, data += "+").check();
    expect_all(tree);
    for (const auto& entry : std::views::reverse(tree)) other.remove(entry.first).check();
    expect_all({});
  }
  EXPECT_EQ(subtree.status().rebuilds, 0U);
}

TEST_P(Following, NothingShowsBeforeTheLoadIsWholeAndReadsAreCapped) {
  make(many(30));
  const Client client = proxied(lasting);
  proxy.delay(Millis(10), Direction::to_client);
  options.max_concurrent_reads = 2;
  const TreeCache cache(client, "/app", Scope::subtree, options);
  wait_until([&] {
    const Snapshot seen = cache.snapshot();
    EXPECT_EQ(seen.size(), seen.is_loaded() ? 31U : 0U);
    return seen.is_loaded();
  });
  const int round_trips = is_stream() ? 1 : 30 / 2;
  EXPECT_GE(cache.status().rebuild_time, round_trips * Millis(10));
}

TEST_P(Following, ANodeMadeAgainIsNewerAtVersionZero) {
  make({{"/app", "old"}, {"/app/child", ""}});
  other.set("/app", "older version 1").check();
  const TreeCache cache(direct(lasting), "/app", Scope::subtree, options);
  const Snapshot before = cache.wait(patience).value();
  other.multi({op::Remove("/app/child"), op::Remove("/app"), op::Create("/app", "new"), op::Create("/app/next")})
      .check();
  expect_soon(cache, {{"/app", "new"}, {"/app/next", ""}});
  EXPECT_EQ(cache.snapshot().find("/app")->stat.version, 0);
  EXPECT_EQ(before.find("/app")->data, "older version 1");
}

TEST_P(Following, ChangesMergeWithinAWindow) {
  make({{"/app", "0"}});
  options.window = Millis(300);
  const TreeCache cache(direct(lasting), "/app", Scope::node, options);
  cache.wait(patience).check();
  std::atomic<std::uint64_t> shown = 0;
  const Subscription counting = cache.listen(
      [&](const CacheUpdate& update) {
        if (update.previous.is_loaded()) ++shown;
        if (update.snapshot.find("/app")->data == "50") journal.add("newest");
      },
      run_inline);
  const auto began = std::chrono::steady_clock::now();
  for (int version = 1; version <= 50; ++version) other.set("/app", std::to_string(version)).check();
  journal.wait_for(1);
  EXPECT_LE(shown, 2U + (std::chrono::steady_clock::now() - began) / options.window);
  EXPECT_EQ(cache.status().merges, 50 - shown);
  wait_until([&] { return cache.status().behind() == 0; });
}

TEST_P(Following, ABlockedListenerHoldsUpNothingAndEndsWithAResync) {
  make({{"/app", "0"}});
  options.max_queued_updates = 2;
  const TreeCache cache(direct(lasting), "/app", Scope::node, options);
  Subscription subscription;
  Latch latch;
  subscription = cache.listen([&, pass = latch.passage()](const CacheUpdate& update) {
    const Difference& change = update.changes.at(0);
    journal.add((change.before ? change.before->data : "") + ">" + change.after->data + (update.is_resync ? "!" : ""));
    pass();
  });
  journal.wait_for(1);
  for (const char* version : {"1", "2", "3", "4"}) {
    other.set("/app", version).check();
    expect_soon(cache, {{"/app", version}});
  }
  wait_until([&] { return cache.status().queue_depth == 2; });
  EXPECT_GT(cache.status().queue_age.count(), 0);
  EXPECT_EQ(cache.status().overflows, 1U);
  latch.open();
  EXPECT_THAT(journal.wait_for(3), ElementsAre(">0", "0>3!", "3>4"));
  EXPECT_EQ(cache.status().queue_depth, 0U);
}

TEST_P(Following, AListenerMayWaitForItsCacheAndDestroyIt) {
  auto cache = std::make_unique<TreeCache>(direct(lasting), "/app", Scope::node, options);
  Latch subscribed;
  const Subscription subscription = cache->listen([&, pass = subscribed.passage()](const CacheUpdate& /*update*/) {
    pass();
    const Error error = cache->wait(patience).error;
    cache.reset();
    journal.add(std::string(name_of(error)));
  });
  subscribed.open();
  EXPECT_THAT(journal.wait_for(1), ElementsAre(name_of(Error::ok)));
}

TEST_P(Following, AntiEntropyMendsWhatNoEventTells) {
  const Client owner = direct({.credentials = {{"digest", "owner:secret"}}});
  make({{"/app", ""}});
  owner.create("/app/private", "x", CreateMode::persistent, Acl{{permission::all, {"auth", ""}}}).check();
  owner.create("/app/private/below", "y").check();
  options.anti_entropy = Millis(20);
  const Client client = direct(lasting);
  const TreeCache cache(client, "/app", Scope::subtree, options);
  wait_until([&] { return cache.status().audits > 1; });
  EXPECT_EQ(cache.snapshot().size(), 1U);
  EXPECT_EQ(cache.status().drift, 0U);

  client.add_auth("digest", "owner:secret").check();
  expect_soon(cache, {{"/app", ""}, {"/app/private", "x"}, {"/app/private/below", "y"}});
  EXPECT_EQ(cache.status().drift, 2U);
}

TEST_P(Following, LosingReadHidesASubtreeAndRegainingItLoadsIt) {
  make({{"/app", ""}, {"/app/a", ""}, {"/app/a/b", ""}, {"/app/a/b/c", "1"}});
  // Only a stream reports changes of ACLs.
  if (!is_stream()) options.anti_entropy = Millis(20);
  const TreeCache cache(direct(lasting), "/app", Scope::subtree, options);
  cache.wait(patience).check();
  other.set_acl("/app/a", no_reading).check();
  other.set("/app/a/b/c", "2").check();
  other.set("/app", "hidden").check();
  expect_soon(cache, {{"/app", "hidden"}});
  other.set_acl("/app/a", open_acl()).check();
  expect_soon(cache, {{"/app", "hidden"}, {"/app/a", ""}, {"/app/a/b", ""}, {"/app/a/b/c", "2"}});
}

TEST_P(Faults, ANodeThatRegainsReadNeverShowsWithoutItsChildren) {
  Contents tree{{"/app", ""}, {"/app/a", "1"}, {"/app/a/b", "2"}, {"/app/a/b/c", "3"}};
  make(tree);
  const Client client = proxied(lasting);
  const TreeCache cache(client, "/app", Scope::subtree, options);
  cache.wait(patience).check();
  const Subscription subscription = cache.listen([](const CacheUpdate& update) {
    EXPECT_EQ(update.snapshot.find("/app/a") != nullptr, update.snapshot.find("/app/a/b/c") != nullptr);
  });

  // One child changes in the same window. The cache must still load the other children.
  for (const std::string changed : {"/app", "/app/a/b"}) {
    while_cut_off(client, [&] { other.set_acl("/app/a", no_reading).check(); });
    EXPECT_EQ(contents_of(cache.wait(patience).value()), (Contents{{"/app", tree["/app"]}}));
    while_cut_off(client, [&] {
      other.set_acl("/app/a", open_acl()).check();
      other.set(changed, tree[changed] = "changed").check();
    });
    EXPECT_EQ(contents_of(cache.wait(patience).value()), tree);
  }
}

TEST_P(Faults, ACutLeavesTheLastViewStaleAndThenBringsOnlyChangedData) {
  Contents tree = many(20, std::string(10'000, 'x'));
  make(tree);
  const Client client = proxied(lasting);
  const TreeCache cache(client, "/app", Scope::subtree, options);
  cache.wait(patience).check();
  const std::uint64_t received = client.traffic().bytes_received;
  const auto before_cut = std::chrono::steady_clock::now();
  const Subscription subscription = cache.listen([&](const CacheUpdate& update) {
    if (update.state == CacheState::synchronised) journal.add(update.snapshot.find("/app")->data);
  });

  while_cut_off(client, [&] {
    const CacheStatus status = cache.status();
    EXPECT_EQ(status.state, CacheState::stale);
    EXPECT_GE(status.since, before_cut);
    EXPECT_GT(status.staleness.count(), 0);
    EXPECT_THAT(status.problem, HasSubstr("suspended"));
    EXPECT_EQ(cache.wait(Millis(10)).error, Error::operation_timeout);
    other.multi({op::Remove("/app/1"), op::Create("/app/new"), op::Set("/app", "changed")}).check();
    EXPECT_EQ(contents_of(cache.snapshot()), tree);
  });
  tree.erase("/app/1");
  tree["/app/new"] = "";
  tree["/app"] = "changed";
  EXPECT_EQ(contents_of(cache.wait(patience).value()), tree);
  EXPECT_THAT(journal.wait_for(2), ElementsAre("", "changed"));
  EXPECT_LT(client.traffic().bytes_received - received, 10'000U);
  EXPECT_EQ(cache.status().rebuilds, is_stream() ? 0U : 1U);
  EXPECT_EQ(cache.status().staleness.count(), 0);
}

TEST_P(Faults, WhatAnOldSessionWasToldDoesNotShowInTheNew) {
  make({{"/app", "first"}});
  const Client client = proxied(lasting);
  const TreeCache cache(client, "/app", Scope::node, options);
  cache.wait(patience).check();
  proxy.black_hole(Direction::to_client);
  other.set("/app", "held back").check();
  wait_until([&] { return proxy.counts().bytes_held > 0; });
  while_expired(client, [&] { other.multi({op::Remove("/app"), op::Create("/app", "again")}).check(); });
  const Snapshot snapshot = cache.wait(patience).value();
  EXPECT_EQ(snapshot.find("/app")->data, "again");
  EXPECT_EQ(snapshot.find("/app")->generation, 2U);
  other.set("/app", "last").check();
  expect_soon(cache, {{"/app", "last"}});
}

TEST_P(Faults, AReadOnlyMemberThatIsBehindDoesNotTakeItBack) {
  if (is_zookeeper()) GTEST_SKIP();
  // A member of another ensemble, with fewer transactions, stands in for a member that missed the last writes.
  testing::Ensemble behind(2, {{"readonlymode.enabled", "true"}});
  Client(behind.address()).create("/app", "old").check();
  behind.member(2).crash();
  const Options tolerant{.session_timeout = Millis(1'000), .max_backoff = Millis(50), .allow_read_only = true};
  std::optional<Client> client;
  wait_until([&] {
    client.emplace(server_address() + "," + behind.member(1).address(), tolerant);
    return !client->wait_until_connected(patience)->read_only;
  });
  const Client writer(server_address());
  writer.create("/app").check();
  for (int writes = 0; writes < 20; ++writes) writer.set("/app", "new").check();
  const TreeCache cache(*client, "/app", Scope::node, options);
  cache.wait(patience).check();

  server->stop();
  const TreeCache newcomer(*client, "/app", Scope::node, options);
  expect_soon(newcomer, {{"/app", "old"}});
  wait_until([&] { return cache.status().problem == "the server has no quorum"; });
  EXPECT_EQ(cache.wait(Millis(100)).error, Error::operation_timeout);
  EXPECT_EQ(contents_of(cache.snapshot()), (Contents{{"/app", "new"}}));

  behind.member(1).stop();
  server->restart();
  EXPECT_EQ(contents_of(cache.wait(patience).value()), (Contents{{"/app", "new"}}));
}

TEST_P(Faults, TooManyEventsForceARebuild) {
  if (is_stream()) GTEST_SKIP();
  make(many(20));
  options.max_pending_events = 4;
  const TreeCache cache(direct(lasting), "/app", Scope::subtree, options);
  cache.wait(patience).check();
  std::vector<op::Multi::Part> parts;
  Contents tree = many(20);
  for (auto& [path, data] : tree) parts.emplace_back(op::Set(path, data = "new"));
  other.multi(parts).check();
  expect_soon(cache, tree);
  EXPECT_GT(cache.status().overflows, 0U);
  EXPECT_GT(cache.status().rebuilds, 0U);
  EXPECT_GT(cache.status().discarded, 0U) << "the read for the first event";
}

TEST_P(Faults, RebuildsAreSpreadOut) {
  if (is_stream()) GTEST_SKIP();
  const Client client = proxied(lasting);
  options.rebuild_jitter = Millis(400);
  std::vector<TreeCache> caches;
  while (caches.size() < 16) caches.emplace_back(client, "/app", Scope::node, options).wait(patience).check();
  std::chrono::steady_clock::time_point healed;
  while_cut_off(client, [&] { healed = std::chrono::steady_clock::now(); });
  for (const TreeCache& cache : caches) wait_until([&] { return cache.status().rebuilds > 0; });
  EXPECT_GT(std::chrono::steady_clock::now() - healed, options.rebuild_jitter / 3);
}

TEST_P(Faults, AWaitEndsByTimeoutCancellationDestructionOrClosing) {
  proxy.refuse();
  const Client client(proxy.address());
  const TreeCache cache(client, "/app", Scope::node, options);
  EXPECT_EQ(cache.wait(Millis(0)).error, Error::operation_timeout);
  EXPECT_EQ(cache.status().state, CacheState::loading);
  cache.submit_wait(journal.note<Snapshot>("ticket")).cancel();
  TreeCache(client, "/app").submit_wait(journal.note<Snapshot>("destroyed"));
  EXPECT_THAT(journal.wait_for(2), UnorderedElementsAre("ticket Cancelled", "destroyed Cancelled"));
  cache.submit_wait(journal.note<Snapshot>("client"));
  client.close();
  EXPECT_EQ(journal.wait_for(3).back(), "client Closed");
}

TEST_P(Faults, DestructionEndsTheWaitOfAListener) {
  const Client client = proxied(lasting);
  Subscription subscription;
  {
    const TreeCache cache(client, "/app", Scope::node, options);
    cache.wait(patience).check();
    subscription = cache.listen([&](const CacheUpdate& update) {
      if (update.state != CacheState::stale) return;
      journal.add("stale");
      journal.add(std::string(name_of(cache.wait(patience).error)));
    });
    proxy.refuse();
    journal.wait_for(1);
  }
  EXPECT_THAT(journal.wait_for(2), ElementsAre("stale", "Cancelled"));
}

using Caches = RookeryTest;

TEST_F(Caches, RebuildAfterCompacted) {
  const StatusFeed states = other.watch_status();
  server->restart({{"history.maxBytes", "65536"}, {"checkpointBytes", "65536"}});
  wait_for(states, State::suspended);
  other.create("/app").check();
  other.create("/app/gone").check();
  const Client client = proxied({.session_timeout = patience});
  const TreeCache cache(client, "/app", Scope::subtree, {.rebuild_jitter = Millis(10)});
  const Zxid position = cache.wait(patience)->zxid();
  while_cut_off(client, [&] {
    other.remove("/app/gone").check();
    wait_until([&] {
      other.set("/", std::string(50'000, 'x')).check();
      return other.open_stream("/", {.after = position}).error == Error::compacted;
    });
  });
  EXPECT_EQ(contents_of(cache.wait(patience).value()), (Contents{{"/app", ""}}));
  EXPECT_EQ(cache.status().rebuilds, 1U);
}

TEST_F(Caches, RefuseBadPathsAndOptions) {
  for (const char* path : {"", "app", "/app/", "/a//b"}) EXPECT_THROW(TreeCache(other, path), std::invalid_argument);
  EXPECT_THROW(TreeCache(other, "/", Scope::node, {.window = Millis(-1)}), std::invalid_argument);
  EXPECT_THROW(TreeCache(other, "/", Scope::node, {.max_concurrent_reads = 0}), std::invalid_argument);
}

}  // namespace
}  // namespace rookery::test
