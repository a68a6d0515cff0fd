#pragma once

#include <cstdint>
#include <memory>
#include <random>
#include <string_view>

#include "rookery/recipes/snapshot.hpp"

namespace rookery::recipes::cache {

/// A treap of nodes in the order of a walk, in which each subtree of paths is one range. Random priorities keep its
/// depth, and so all recursion over it, logarithmic whatever the paths.
struct TreapNode {
  std::shared_ptr<const CachedNode> node;
  std::shared_ptr<TreapNode> left;
  std::shared_ptr<TreapNode> right;
  std::size_t size = 1;
  std::uint64_t priority = 0;
  std::uint64_t edition = 0;  ///< Only the draft that has this edition may change it.
};

/// Whether they are one version of one node, whatever has become of its children.
bool is_same_version(const Stat& left, const Stat& right);

/// The next snapshot, while it is written. It changes in place what it has made since the last `freeze`, and copies
/// the way down to anything older.
class SnapshotBuilder {
 public:
  enum class Put { changed, same, older };

  SnapshotBuilder();
  SnapshotBuilder(SnapshotBuilder&&) = default;
  SnapshotBuilder& operator=(SnapshotBuilder&&) = default;

  /// For looking only: a copy of it would go on changing.
  const Snapshot& view() const { return view_; }
  Snapshot freeze(Zxid zxid);

  /// Refuses a node that is older than the one that it has.
  Put put(CachedNode node);
  /// Says how many nodes went. It need not have the node itself.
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
