#pragma once

#include <absl/container/btree_map.h>

#include <cstddef>
#include <string_view>

#include "base/check.hpp"

namespace rookery::watch {

/// The lengths of the paths whose subtrees are watched. An ancestor of a changed node can be watched only if its path
/// has one of these lengths. So a change of a deep node does not have to look up every ancestor.
class RootLengths {
 public:
  void add(std::string_view root) { ++count_by_length_[root.size()]; }

  void remove(std::string_view root) {
    const auto found = count_by_length_.find(root.size());
    ROOKERY_CHECK(found != count_by_length_.end());
    --found->second;
    if (found->second == 0) count_by_length_.erase(found);
  }

  /// Visits each ancestor of `path` that has the length of a root. `visit` must not add or remove a root.
  template <class Visit>
  void for_each_above(std::string_view path, Visit&& visit) const {
    for (const auto& [length, count] : count_by_length_) {
      if (length >= path.size()) return;
      if (length == 1 || (length > 1 && path[length] == '/')) visit(path.substr(0, length));
    }
  }

 private:
  absl::btree_map<std::size_t, std::size_t> count_by_length_;
};

}  // namespace rookery::watch
