#include "state/node.hpp"

#include <algorithm>
#include <new>

namespace rookery::state {

Node::Owner Node::make(std::string_view name) {
  Owner node(new (::operator new(sizeof(Node) + name.size())) Node);
  node->name_size = static_cast<std::uint32_t>(name.size());
  std::ranges::copy(name, reinterpret_cast<char*>(node.get() + 1));
  return node;
}

void Node::Deleter::operator()(Node* node) const {
  node->~Node();
  ::operator delete(node);
}

std::string Node::path() const {
  std::size_t size = 0;
  for (const Node* node = this; node->parent != nullptr; node = node->parent) size += node->name_size + 1;
  std::string path(std::max<std::size_t>(size, 1), '/');
  for (const Node* node = this; node->parent != nullptr; node = node->parent) {
    size -= node->name_size + 1;
    std::ranges::copy(node->name(), path.data() + size + 1);
  }
  return path;
}

Node* Node::child(std::string_view child_name) const {
  if (!family) return nullptr;
  const auto found = family->children.find(child_name);
  return found == family->children.end() ? nullptr : *found;
}

bool Node::is_spent(std::int64_t unix_ms) const {
  if (child_count() > 0) return false;
  if (kind == NodeKind::container) return family && family->created > 0;
  return kind == NodeKind::ttl && unix_ms - mtime > owner_or_ttl;
}

}  // namespace rookery::state
