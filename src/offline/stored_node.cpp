#include "offline/stored_node.hpp"

#include <string>
#include <utility>
#include <vector>

namespace rookery::offline {

using state::Node;
using state::NodeKind;

NodeKind kind_of(std::int64_t owner) {
  if (owner == 0) return NodeKind::persistent;
  if (owner == container_owner) return NodeKind::container;
  // Bits 40 to 55 of a session's id come from the clock. In both marks of a time to live, those bits are zero.
  const std::int64_t mark = owner & ~ttl_bits;
  return mark == ttl_owner || mark == legacy_ttl_owner ? NodeKind::ttl : NodeKind::ephemeral;
}

std::int64_t owner_or_ttl_of(std::int64_t owner) {
  return kind_of(owner) == NodeKind::ephemeral ? owner : owner & ttl_bits;
}

Node::Owner make_node(std::string_view name, const StoredStat& stat) {
  Node::Owner node = Node::make(name, kind_of(stat.owner), owner_or_ttl_of(stat.owner));
  node->czxid = stat.czxid;
  node->mzxid = stat.mzxid;
  node->ctime = stat.ctime;
  node->mtime = stat.mtime;
  node->version = stat.version;
  node->aversion = stat.aversion;
  node->set_child_counters({widen_created(stat.created), stat.pzxid});
  return node;
}

StoredStat stored_stat(const Node& node) {
  const std::int64_t owner = node.kind == NodeKind::container ? container_owner
                             : node.kind == NodeKind::ttl     ? ttl_owner | node.owner_or_ttl()
                                                              : to_int(node.owner());
  const auto created = static_cast<std::int32_t>(node.child_counters().created);
  return {node.czxid, node.mzxid, node.ctime, node.mtime, node.version, created, node.aversion, owner, node.pzxid()};
}

void walk(const state::Tree& tree, const std::function<void(const Node&, std::string_view)>& visit) {
  std::string path;
  // Each entry is a node that is still to be visited, with the length of its parent's path.
  std::vector<std::pair<const Node*, std::size_t>> pending{{tree.find("/"), 0}};
  while (!pending.empty()) {
    const auto [node, parent_size] = pending.back();
    pending.pop_back();
    path.resize(parent_size);
    if (node->parent != nullptr) path.append("/").append(node->name());
    visit(*node, path);
    if (!node->family) continue;
    for (const Node* child : node->family->children) pending.emplace_back(child, path.size());
  }
}

}  // namespace rookery::offline
