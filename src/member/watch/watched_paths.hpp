#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <string_view>
#include <vector>

#include "member/watch/listed_watches.hpp"
#include "member/watch/path_filter.hpp"
#include "member/watch/root_lengths.hpp"
#include "member/watch/watch_list.hpp"
#include "member/watch/work_meter.hpp"
#include "wire/records.hpp"

namespace rookery::watch {

/// The exists, persistent and recursive watches of a setWatches request. Only these kinds can have missed events that
/// the tree does not show. In this class, kind::data stands for an exists watch that has not fired yet.
class WatchedPaths {
 public:
  /// The bytes of `request` must outlive this object.
  explicit WatchedPaths(const wire::SetWatches2Request& request);

  /// Reads the request, and returns false if the slice ends first. It must have returned true before the paths are
  /// used.
  bool read(WorkMeter& work);

  /// Each path once, in the order of the request.
  const std::vector<std::string_view>& all() const { return paths_; }
  Kinds kinds_on(std::string_view path) const;
  bool has_recursive_above(std::string_view path) const;
  /// Whether a change of the node at `path` triggers a persistent or recursive watch.
  bool is_covered(std::string_view path) const {
    return (kinds_on(path) & (kind::persistent | kind::recursive)) != 0 || has_recursive_above(path);
  }

  bool has_exists_watch(std::string_view path) const { return (kinds_on(path) & kind::data) != 0; }
  /// Drops a watch that needs no more catching up, because it has fired or has been set in the Table.
  void drop(std::string_view path, Kinds kinds);

  /// The keys with which a Scan can skip blocks. Empty if there are more than 1,024 paths, because reading a block is
  /// then as quick as probing its filter for each path.
  std::span<const PathFilter::Key> filter_keys() const { return filter_keys_; }
  std::size_t bytes() const;

 private:
  void add(std::string_view path, Kinds kinds);

  ListedWatches unread_;
  std::vector<std::string_view> paths_;
  absl::flat_hash_map<std::string_view, Kinds> kinds_;
  RootLengths recursive_;
  std::vector<PathFilter::Key> filter_keys_;
};

}  // namespace rookery::watch
