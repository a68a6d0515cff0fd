#pragma once

#include <string>
#include <string_view>

#include "member/state/tree.hpp"
#include "rookery/path.hpp"

namespace rookery::watch {

/// A walk through the nodes in a scope that can be put aside while the tree changes, since all it keeps is a path.
/// Like a client's own listing, it does not look below a node that the reader cannot read.
class Walk {
 public:
  Walk(std::string_view root, Scope scope) : root_(root), scope_(scope) {}

  /// The node after the last one returned, or null at the end. It may be one that the reader cannot read.
  const state::Node* resume(const state::Tree& tree, const state::Caller& reader);
  /// The same, faster, if `last` was the last one and the tree has not changed since.
  const state::Node* next(const state::Node& last, const state::Caller& reader);

  /// Of the last node returned.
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
