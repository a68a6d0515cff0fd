#pragma once

#include <absl/container/btree_map.h>

#include <cstddef>
#include <string_view>

namespace rookery::watch {

/// The lengths of the paths whose subtrees are watched. With them, a change looks up only those of its ancestors
/// that could be watched, however deep it lies.
class Roots {
 public:
  void add(std::string_view root) { ++count_by_length_[root.size()]; }

  void remove(std::string_view root) {
    const auto found = count_by_length_.find(root.size());
    if (--found->second == 0) count_by_length_.erase(found);
  }

  /// `visit` must not add or remove a root.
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
