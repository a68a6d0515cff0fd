#pragma once

#include <cstdint>
#include <memory>
#include <random>
#include <string_view>

#include "rookery/recipes/snapshot.hpp"

namespace rookery::recipes::cache {

/// One node of the treap that holds a snapshot. The treap is sorted by `walks_before`, so each subtree of paths is one
/// contiguous range. Random priorities keep its expected depth logarithmic for any paths, so recursion is safe.
struct TreapNode {
  std::shared_ptr<const CachedNode> node;
  std::shared_ptr<TreapNode> left;
  std::shared_ptr<TreapNode> right;
  std::size_t size = 1;
  std::uint64_t priority = 0;
  std::uint64_t edition = 0;  ///< Only the builder whose `edition_` equals this may change the node in place.
};

/// Compares two Stats, but ignores the fields that change when children are added or removed.
bool is_same_version(const Stat& left, const Stat& right);

/// Builds the next snapshot by copy-on-write. It changes in place the treap nodes that it has made since the last
/// `freeze`. To change an older node, which a snapshot may share, it copies the path from the root to that node.
class SnapshotBuilder {
 public:
  enum class Put { changed, same, older };

  SnapshotBuilder();
  SnapshotBuilder(SnapshotBuilder&&) = default;
  SnapshotBuilder& operator=(SnapshotBuilder&&) = default;

  /// The current contents. Do not keep a copy of this snapshot, because later changes would show in it.
  const Snapshot& view() const { return view_; }
  /// Returns a snapshot of the current contents that will never change.
  Snapshot freeze(Zxid zxid);

  /// Adds or replaces a node, unless the builder already has the same version or a newer one.
  Put put(CachedNode node);
  /// Removes the node at `path`, if there is one, and all nodes below it. Returns how many were removed.
  std::size_t erase_subtree(std::string_view path);

 private:
  using Link = std::shared_ptr<TreapNode>;

  TreapNode& own(Link& link) const;
  void insert(Link& link, Link fresh);
  void replace(std::shared_ptr<const CachedNode> node);
  template <class IsBefore>
  void split(Link whole, const IsBefore& is_before, Link& before, Link& rest);
  Link join(Link left, Link right);

  Snapshot view_;
  std::uint64_t edition_;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace rookery::recipes::cache
