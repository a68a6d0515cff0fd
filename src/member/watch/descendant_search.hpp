#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "member/state/tree.hpp"
#include "member/watch/work_meter.hpp"
#include "rookery/path.hpp"

namespace rookery::watch {

/// Visits the descendants of a node, parents first. The search runs in slices, and the tree may change between them.
/// Unlike a TreeWalk, it does not build the path of each node, so it suits a caller that wants only a few of the nodes.
class DescendantSearch {
 public:
  explicit DescendantSearch(std::string_view root) : root_size_(root.size()), parent_path_(root) {}

  /// Calls `visit` with each node. `visit` returns whether to descend into that node's children. Returns true when the
  /// search is complete, or false if the slice ends first.
  template <class Visit>
  bool resume(const state::Tree& tree, WorkMeter& work, Visit&& visit) {
    const state::Node* parent = tree.find(parent_path_);
    while (!work.is_slice_over()) {
      work.add(level_work + WorkMeter::for_bytes(last_name_.size()));
      const state::Node* inner = nullptr;
      if (parent != nullptr && parent->family) {
        const auto& children = parent->family->children;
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
        if (parent_path_ != "/") parent_path_ += '/';
        parent_path_ += inner->name();
        last_name_.clear();
        parent = inner;
      } else if (parent_path_.size() > root_size_) {
        last_name_ = base_name(parent_path_);
        parent_path_.resize(parent_of(parent_path_).size());
        parent = parent != nullptr ? parent->parent : tree.find(parent_path_);
      } else {
        return true;
      }
    }
    return false;
  }

  /// Valid only for the node that `visit` has just been given.
  std::string path_of(const state::Node& node) const { return child_path(parent_path_, node.name()); }

 private:
  /// The work of moving down to a child or back up to a parent.
  static constexpr std::size_t level_work = 4;

  std::size_t root_size_;
  std::string parent_path_;  ///< The node whose children are being visited.
  std::string last_name_;    ///< The search continues with the first child whose name sorts after this.
};

}  // namespace rookery::watch
