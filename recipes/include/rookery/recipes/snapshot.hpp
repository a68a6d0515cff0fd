#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "rookery/outcome.hpp"

namespace rookery::recipes {

namespace cache {
struct TreapNode;
class SnapshotBuilder;
}  // namespace cache

struct CachedNode {
  std::string path;
  std::string data;
  /// `cversion`, `num_children` and `pzxid` are zero here, because the cache is not told of every change to them.
  Stat stat;
  Generation generation = 0;  ///< The session in which it was read.
};

/// How one node differs between two snapshots. The pointers are valid for as long as those snapshots live.
struct Difference {
  const CachedNode* before = nullptr;  ///< Null if the node was added.
  /// Null if the node was removed. If its `czxid` differs from `before`, the node was deleted and created again.
  const CachedNode* after = nullptr;

  const std::string& path() const { return (after != nullptr ? after : before)->path; }
};

/// The nodes of a cache at one moment. A snapshot never changes, so any thread may read it, and it may outlive its
/// cache. Copies are cheap, and the snapshots of one cache share the memory of their common nodes.
///
/// In the lists that it returns, each node comes before its children, and siblings are sorted by name. The pointers are
/// valid for as long as the snapshot lives.
class Snapshot {
 public:
  /// False until the cache's first load has finished. Until then the snapshot is empty.
  bool is_loaded() const { return is_loaded_; }
  /// The snapshot has every change up to this zxid. If the cache uses watches instead of a stream, it may have later
  /// ones too.
  Zxid zxid() const { return zxid_; }
  std::size_t size() const;

  /// Returns null if there is no such node.
  const CachedNode* find(std::string_view path) const;
  std::vector<const CachedNode*> children(std::string_view path) const;
  /// Returns the node and all its descendants.
  std::vector<const CachedNode*> subtree(std::string_view path = "/") const;

  /// Lists the nodes that were added, removed or changed since `earlier`. For snapshots of one cache, the time depends
  /// on the number of changes, because shared subtrees are skipped.
  std::vector<Difference> changes_since(const Snapshot& earlier) const;

 private:
  friend class cache::SnapshotBuilder;

  std::shared_ptr<cache::TreapNode> root_;
  Zxid zxid_{};
  bool is_loaded_ = false;
};

}  // namespace rookery::recipes
