#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <string_view>
#include <vector>

#include "member/watch/audience.hpp"
#include "member/watch/roots.hpp"
#include "member/watch/summary.hpp"
#include "wire/records.hpp"

namespace rookery::watch {

/// The watches of a setWatches request that can have missed more than the tree shows: exists, persistent and recursive
/// ones. kind::data stands for an exists watch that has not fired.
class WatchedPaths {
 public:
  /// The bytes of `request` must outlive this object.
  explicit WatchedPaths(const wire::SetWatches2Request& request);

  /// Each path once, in the order of the request.
  const std::vector<std::string_view>& all() const { return paths_; }
  Kinds kinds_on(std::string_view path) const;
  bool has_recursive_above(std::string_view path) const;
  /// Whether a persistent or recursive watch hears of the changes of this node.
  bool is_covered(std::string_view path) const {
    return (kinds_on(path) & (kind::persistent | kind::recursive)) != 0 || has_recursive_above(path);
  }

  bool has_exists_watch(std::string_view path) const { return (kinds_on(path) & kind::data) != 0; }
  void use_up_exists_watch(std::string_view path) { kinds_.at(path) &= kind::any ^ kind::data; }

  /// For a Scan. Empty if there are so many that reading a block is as quick as asking its summary about each.
  std::span<const Summary::Key> interests() const { return interests_; }
  std::size_t bytes() const;

 private:
  std::vector<std::string_view> paths_;
  absl::flat_hash_map<std::string_view, Kinds> kinds_;
  Roots recursive_;
  std::vector<Summary::Key> interests_;
};

}  // namespace rookery::watch
