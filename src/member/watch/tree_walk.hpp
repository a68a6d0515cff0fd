#pragma once

#include <string>
#include <string_view>

#include "member/state/tree.hpp"
#include "rookery/path.hpp"

namespace rookery::watch {

/// Walks through the nodes in a scope, parents first and siblings by name. The tree may change between two steps,
/// because the walk resumes from the path of the last node. Like a client that lists the tree itself, the walk does not
/// descend below a node that the reader cannot read.
class TreeWalk {
 public:
  TreeWalk(std::string_view root, Scope scope) : root_(root), scope_(scope) {}

  /// Returns the next node, or null at the end. The caller must check whether the reader can read that node.
  const state::Node* resume(const state::Tree& tree, const state::Caller& reader);
  /// A faster `resume`, for use when `last` is the node last returned and the tree has not changed since.
  const state::Node* next(const state::Node& last, const state::Caller& reader);

  /// The path of the node last returned.
  std::string_view path() const { return path_; }
  bool has_passed(std::string_view path) const { return !path_.empty() && !walks_before(path_, path); }

 private:
  bool may_descend(const state::Node& node, const state::Caller& reader) const;
  const state::Node* after(const state::Node& node, bool descend) const;
  const state::Node* arrive(const state::Node* node);

  std::string root_;
  Scope scope_;
  const state::Node* root_node_ = nullptr;
  std::string path_;
};

}  // namespace rookery::watch
