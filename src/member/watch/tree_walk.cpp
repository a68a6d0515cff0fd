#include "member/watch/tree_walk.hpp"

#include <algorithm>

namespace rookery::watch {

const state::Node* TreeWalk::resume(const state::Tree& tree, const state::Caller& reader) {
  root_node_ = tree.find(root_);
  if (root_node_ == nullptr) return nullptr;
  if (path_.empty() && scope_ != Scope::children) return arrive(root_node_);

  // Descend along the last path. If a node on it has been removed or has become unreadable, continue after that node.
  const state::Node* node = root_node_;
  for (std::size_t start = root_ == "/" ? 1 : root_.size() + 1; start < path_.size();) {
    if (!may_descend(*node, reader) || node->child_count() == 0) return arrive(after(*node, false));
    const std::string_view name = std::string_view(path_).substr(start, path_.find('/', start) - start);
    const auto child = node->family->children.lower_bound(name);
    if (child == node->family->children.end()) return arrive(after(*node, false));
    if ((*child)->name() != name) return arrive(*child);
    node = *child;
    start += name.size() + 1;
  }
  return arrive(after(*node, may_descend(*node, reader)));
}

const state::Node* TreeWalk::next(const state::Node& last, const state::Caller& reader) {
  const state::Node* node = after(last, may_descend(last, reader));
  if (node == nullptr || node->parent != last.parent) return arrive(node);
  path_.replace(path_.size() - last.name_size, last.name_size, node->name());
  return node;
}

bool TreeWalk::may_descend(const state::Node& node, const state::Caller& reader) const {
  const bool in_scope = scope_ == Scope::subtree || (scope_ == Scope::children && &node == root_node_);
  return in_scope && node.acl->permits(reader, permission::read);
}

const state::Node* TreeWalk::after(const state::Node& node, bool descend) const {
  if (descend && node.child_count() > 0) return *node.family->children.begin();
  for (const state::Node* at = &node; at != root_node_; at = at->parent) {
    const auto& siblings = at->parent->family->children;
    if (const auto next = siblings.upper_bound(at->name()); next != siblings.end()) return *next;
  }
  return nullptr;
}

const state::Node* TreeWalk::arrive(const state::Node* node) {
  if (node != nullptr) path_ = node->path();
  return node;
}

}  // namespace rookery::watch
