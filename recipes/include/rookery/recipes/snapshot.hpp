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
  Stat stat;  ///< No server says when `cversion`, `num_children` and `pzxid` change, so they are zero here.
  Generation generation = 0;  ///< The session in which it was read.
};

/// How one node differs between two snapshots, which own what it points to.
struct Difference {
  const CachedNode* before = nullptr;  ///< Null if the node was added.
  const CachedNode* after = nullptr;   ///< Null if it was removed. With another `czxid`, it was made again.

  const std::string& path() const { return (after != nullptr ? after : before)->path; }
};

/// A cache's nodes at one moment. It never changes, so any thread may read it, and it may outlive its cache. Copies
/// are cheap, and snapshots of one cache share all that they have in common.
///
/// Lists have each node before its children, and those by name. Their pointers live as long as the snapshot.
class Snapshot {
 public:
  /// False until the cache's first load is whole. Until then there are no nodes.
  bool is_loaded() const { return is_loaded_; }
  /// It has every change up to this one. Unless a stream feeds the cache, it may have some later ones too.
  Zxid zxid() const { return zxid_; }
  std::size_t size() const;

  /// Null if there is no such node.
  const CachedNode* find(std::string_view path) const;
  std::vector<const CachedNode*> children(std::string_view path) const;
  /// The node and all below it.
  std::vector<const CachedNode*> subtree(std::string_view path = "/") const;

  /// Takes time for what differs, and not for what is shared.
  std::vector<Difference> changes_since(const Snapshot& earlier) const;

 private:
  friend class cache::SnapshotBuilder;

  std::shared_ptr<cache::TreapNode> root_;
  Zxid zxid_{};
  bool is_loaded_ = false;
};

}  // namespace rookery::recipes
