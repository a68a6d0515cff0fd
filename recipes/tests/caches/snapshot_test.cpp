#include <random>

#include "cache/snapshot_builder.hpp"
#include "cache_fixture.hpp"

namespace rookery::test {
namespace {

using cache::SnapshotBuilder;

CachedNode node(std::string path, std::int64_t czxid, std::int64_t mzxid, Generation generation = 1) {
  return {std::move(path), std::to_string(mzxid), {.czxid = Zxid{czxid}, .mzxid = Zxid{mzxid}}, generation};
}

std::vector<std::string> paths_of(const std::vector<const CachedNode*>& nodes) {
  std::vector<std::string> paths(nodes.size());
  std::ranges::transform(nodes, paths.begin(), &CachedNode::path);
  return paths;
}

TEST(Snapshots, ListEachNodeBeforeItsChildren) {
  SnapshotBuilder draft;
  for (const char* path : {"/a-b", "/a/b/c", "/", "/a/c", "/a", "/a/b", "/b"}) draft.put(node(path, 1, 1));
  const Snapshot snapshot = draft.freeze({});
  EXPECT_THAT(paths_of(snapshot.subtree()), ElementsAre("/", "/a", "/a/b", "/a/b/c", "/a/c", "/a-b", "/b"));
  EXPECT_THAT(paths_of(snapshot.subtree("/a")), ElementsAre("/a", "/a/b", "/a/b/c", "/a/c"));
  EXPECT_THAT(paths_of(snapshot.children("/")), ElementsAre("/a", "/a-b", "/b"));
  EXPECT_THAT(paths_of(snapshot.children("/a")), ElementsAre("/a/b", "/a/c"));
  EXPECT_THAT(snapshot.children("/missing"), IsEmpty());
  EXPECT_EQ(snapshot.find("/a/"), nullptr);
}

TEST(Snapshots, NeverTakeAnOlderNode) {
  SnapshotBuilder draft;
  EXPECT_EQ(draft.put(node("/a", 10, 15, 2)), SnapshotBuilder::Put::changed);
  EXPECT_EQ(draft.put(node("/a", 10, 15, 2)), SnapshotBuilder::Put::same);
  EXPECT_EQ(draft.put(node("/a", 10, 12, 2)), SnapshotBuilder::Put::older) << "a slow old read";
  EXPECT_EQ(draft.put(node("/a", 20, 20, 2)), SnapshotBuilder::Put::changed) << "made again, at version 0";
  EXPECT_EQ(draft.put(node("/a", 10, 17, 2)), SnapshotBuilder::Put::older) << "the node that was deleted";
  EXPECT_EQ(draft.put(node("/a", 3, 3, 3)), SnapshotBuilder::Put::changed) << "a new session with a new ensemble";
  EXPECT_EQ(draft.put(node("/a", 20, 25, 2)), SnapshotBuilder::Put::older) << "the old session's late reply";
  EXPECT_EQ(draft.view().find("/a")->data, "3");
}

TEST(Snapshots, ShareWhatAnUpdateLeavesAlone) {
  SnapshotBuilder draft;
  for (int number = 0; number < 1'000; ++number) draft.put(node("/" + std::to_string(number), 1, 1));
  const Snapshot before = draft.freeze({});
  draft.put(node("/500", 1, 2));
  const Snapshot after = draft.freeze({});
  for (const CachedNode* old : before.subtree()) EXPECT_EQ(after.find(old->path) == old, old->path != "/500");
}

TEST(Snapshots, StayAsTheyWereAndDifferAsTheirModelsDo) {
  std::mt19937 random(1);
  SnapshotBuilder draft;
  Contents model;
  std::vector<std::pair<Snapshot, Contents>> frozen;
  for (int step = 1; step <= 3'000; ++step) {
    std::string path;
    for (auto depth = 1 + random() % 4; depth > 0; --depth) path += std::array{"/a", "/a-", "/b", "/c"}[random() % 4];
    if (random() % 8 == 0) {
      const auto gone = [&](const auto& entry) { return is_in_scope(entry.first, path, Scope::subtree); };
      ASSERT_EQ(draft.erase_subtree(path), std::erase_if(model, gone));
    } else {
      draft.put(node(path, 1, step));
      model[path] = std::to_string(step);
    }
    if (random() % 10 == 0) frozen.emplace_back(draft.freeze({}), model);
  }

  for (const auto& [snapshot, contents] : frozen) {
    ASSERT_EQ(contents_of(snapshot), contents);
    ASSERT_EQ(snapshot.size(), contents.size());
    auto [from, patched] = frozen[random() % frozen.size()];
    for (const Difference& change : snapshot.changes_since(from)) {
      ASSERT_EQ(change.before, from.find(change.path()));
      ASSERT_NE(change.before, change.after);
      change.after ? void(patched[change.path()] = change.after->data) : void(patched.erase(change.path()));
    }
    ASSERT_EQ(patched, contents);
  }
}

}  // namespace
}  // namespace rookery::test
