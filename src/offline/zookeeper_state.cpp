#include "offline/zookeeper_state.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "member/state/applier.hpp"

namespace rookery::offline {
namespace {

namespace mutation = state::mutation;
using state::Node;
using state::NodeKind;

/// Whether `acl` is the placeholder that `unknown_acl` returns. The placeholder is the empty ACL, which no real node
/// has, because `intern_acl` never stores an ACL without entries.
bool is_unknown(const state::SharedAcl& acl) { return acl.list().empty(); }

bool is_below_ephemeral(const Node& node) { return node.parent != nullptr && node.parent->kind == NodeKind::ephemeral; }

void refuse_inconsistency(const state::Tree& tree) {
  const auto refuse = [](const Node& node, std::string_view fault) {
    throw Failure(fmt::format("ZooKeeper's data is inconsistent: {} {}", node.path(), fault));
  };
  for (const std::string_view path : state::built_in_paths) {
    const Node& node = *tree.find(path);
    if (node.kind != NodeKind::persistent) refuse(node, "is not persistent");
  }
  // Of several faulty nodes, the one that was read first is named, so that each run gives the same message.
  const Node* first = nullptr;
  tree.for_each([&](const Node& node) {
    const bool is_faulty = is_unknown(*node.acl) || is_below_ephemeral(node);
    if (is_faulty && (first == nullptr || node.id < first->id)) first = &node;
  });
  if (first == nullptr) return;
  refuse(*first, is_unknown(*first->acl) ? "has an ACL that neither the snapshot nor the log holds"
                                         : "is below an ephemeral node");
}

/// The config node lists ZooKeeper's servers, and clients would connect to them. The new ensemble lists its own later.
void clear_config(state::Tree& tree, state::Changes& changes) {
  // This change is not a transaction, so the node keeps its mzxid, mtime and version.
  Node& config = *tree.find(state::config_path);
  state::Applier(tree, {config.mzxid, config.mtime}, changes)
      .apply(mutation::SetData{&config, state::config_path, "", config.version});
}

std::size_t drop_orphaned_ephemerals(ZooKeeperState& zookeeper, state::Changes& changes) {
  std::vector<Node*> orphans;
  for (const auto& [session, nodes] : zookeeper.tree->ephemerals()) {
    if (zookeeper.session_timeouts.contains(to_int(session))) continue;
    for (const auto& [id, node] : nodes) orphans.push_back(node);
  }
  for (Node* orphan : orphans) {
    // This removal is not a transaction, so the parent keeps its pzxid.
    state::Applier(*zookeeper.tree, {orphan->parent->pzxid()}, changes).apply(mutation::Remove{orphan});
    changes.clear();
  }
  return orphans.size();
}

void recount_quotas(state::Tree& tree, state::Changes& changes) {
  state::Applier applier(tree, {}, changes);
  for (std::vector<Node*> pending{tree.find(state::quota_root_path)}; !pending.empty();) {
    Node& node = *pending.back();
    pending.pop_back();
    if (node.family) pending.insert(pending.end(), node.family->children.begin(), node.family->children.end());
    if (node.name() != state::quota_usage_name) continue;
    const std::string path = node.path();
    if (state::is_usage_node(node, path)) applier.apply(mutation::RecountQuota{&node, path});
  }
}

}  // namespace

ZooKeeperState ZooKeeperState::fresh() {
  ZooKeeperState zookeeper;
  zookeeper.tree->add_built_in_nodes();
  return zookeeper;
}

state::SharedAcl& ZooKeeperState::intern_acl(wire::AclList acl) const {
  return acl.empty() ? tree->acls().intern(wire::encode(open_acl())) : tree->acls().intern(acl.encoded());
}

state::SharedAcl& ZooKeeperState::unknown_acl() const { return tree->acls().intern(wire::AclList().encoded()); }

std::size_t prepare_to_serve(ZooKeeperState& zookeeper) {
  state::Tree& tree = *zookeeper.tree;
  tree.add_built_in_nodes();  // A release before 3.5 has no /zookeeper/config.
  refuse_inconsistency(tree);

  // The check above has made sure that no ephemeral node has children. The quotas are counted last, because the other
  // steps change what they count.
  state::Changes changes;
  clear_config(tree, changes);
  const std::size_t dropped = drop_orphaned_ephemerals(zookeeper, changes);
  recount_quotas(tree, changes);
  tree.acls().sweep();  // ACLs that no node has must not count against maxTreeBytes.
  return dropped;
}

}  // namespace rookery::offline
