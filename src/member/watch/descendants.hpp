#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "member/state/tree.hpp"
#include "member/watch/work.hpp"
#include "rookery/path.hpp"

namespace rookery::watch {

/// A search among the descendants of a node, parents first, that can be put aside while the tree changes. Unlike a
/// Walk it makes no path for the nodes that it passes, so it suits a search that wants only a few of them.
class Descendants {
 public:
  explicit Descendants(std::string_view root) : root_size_(root.size()), directory_(root) {}

  /// `visit` gets each node, and returns whether to look below it. False if the slice has ended first.
  template <class Visit>
  bool resume(const state::Tree& tree, Work& work, Visit&& visit) {
    const state::Node* directory = tree.find(directory_);
    while (!work.is_slice_over()) {
      work.add(directory_work);
      const state::Node* inner = nullptr;
      if (directory != nullptr && directory->family) {
        const auto& children = directory->family->children;
        const auto end = children.end();
        for (auto next = children.upper_bound(std::string_view(last_name_)); next != end && inner == nullptr; ++next) {
          const state::Node& child = **next;
          work.add(1);
          if (visit(child) && child.child_count() > 0) {
            inner = &child;
          } else if (work.is_slice_over()) {
            last_name_ = child.name();
            return false;
          }
        }
      }

      if (inner != nullptr) {
        if (directory_ != "/") directory_ += '/';
        directory_ += inner->name();
        last_name_.clear();
        directory = inner;
      } else if (directory_.size() > root_size_) {
        last_name_ = base_name(directory_);
        directory_.resize(parent_of(directory_).size());
        directory = directory != nullptr ? directory->parent : tree.find(directory_);
      } else {
        return true;
      }
    }
    return false;
  }

  /// For the node that is being visited.
  std::string path_of(const state::Node& node) const { return child_path(directory_, node.name()); }

 private:
  static constexpr std::size_t directory_work = 4;

  std::size_t root_size_;
  std::string directory_;
  std::string last_name_;  ///< The last child of `directory_` that is done.
};

}  // namespace rookery::watch
