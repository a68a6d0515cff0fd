#include "member/state/tree.hpp"

#include "rookery/path.hpp"

namespace rookery::state {
namespace {

std::int64_t size_of(const Value& data) { return static_cast<std::int64_t>(data.size()); }

bool is_reapable(const Node& node) { return node.kind == NodeKind::container || node.kind == NodeKind::ttl; }

}  // namespace

Tree::~Tree() {
  index_.for_each([](Node& node) { Node::Deleter()(&node); });
  for (Node* node : unindexed_) Node::Deleter()(node);
}

void Tree::add_built_in_nodes() {
  for (const std::string_view path : built_in_paths) {
    if (find(path) != nullptr) continue;
    Acl acl = open_acl();
    Node::Owner node = Node::make(base_name(path));
    node->id = ++last_id_;
    node->parent = find(parent_of(path));
    node->data.assign("");
    if (path == config_path) {
      acl.front().permissions = permission::read;
      node->aversion = -1;
    }
    node->acl = &acls_.intern(wire::encode(acl));
    node->path_hash = NodeIndex::hash(path);
    dirty_.before_change(link(std::move(node), path.size()));
  }
}

void Tree::restore(Node::Owner node, std::string_view path) {
  node->path_hash = NodeIndex::hash(path);
  attach(*unindexed_.emplace_back(node.release()), path.size());
}

void Tree::finish_restore(std::uint64_t last_id) {
  index_.insert_all(std::exchange(unindexed_, {}));
  last_id_ = last_id;
  dirty_.mark_saved(last_id);
}

Node& Tree::add(Node& parent, Node::Owner node, std::string_view path, Stamp stamp) {
  dirty_.before_change(parent);
  Family& family = parent.ensure_family();
  if (is_undoable_) undo_log_.emplace_back(Added{node.get(), path.size(), family.pzxid});
  ++family.created;
  family.pzxid = stamp.zxid;

  node->id = ++last_id_;
  node->parent = &parent;
  node->path_hash = NodeIndex::hash(path);
  node->czxid = node->mzxid = stamp.zxid;
  node->ctime = node->mtime = stamp.unix_ms;
  dirty_.before_change(*node);
  return link(std::move(node), path.size());
}

void Tree::remove(Node& node, std::string_view path, Zxid zxid) {
  ROOKERY_CHECK(node.child_count() == 0 && node.parent != nullptr);
  dirty_.before_change(node);
  dirty_.before_change(*node.parent);
  const Zxid old_pzxid = std::exchange(node.parent->family->pzxid, zxid);
  Node::Owner owned = unlink(node, path.size());
  if (is_undoable_) {
    // A rollback must put back this very node, because watches point at it.
    undo_log_.emplace_back(Removed{std::move(owned), path.size(), old_pzxid});
  } else {
    free(std::move(owned));
  }
}

void Tree::set_data(Node& node, std::size_t path_size, wire::Bytes data, std::int32_t version, Stamp stamp) {
  rewrite_data(node, path_size, data);
  node.version = version;
  node.mzxid = stamp.zxid;
  node.mtime = stamp.unix_ms;
}

void Tree::rewrite_data(Node& node, std::size_t path_size, wire::Bytes data) {
  dirty_.before_change(node);
  const std::int64_t old_size = size_of(node.data);
  if (is_undoable_)
    undo_log_.emplace_back(
        DataSet{&node, path_size, std::exchange(node.data, {}), node.mzxid, node.mtime, node.version});
  assign(node.data, data);
  if (size_of(node.data) != old_size) add_to_totals(node, 0, size_of(node.data) - old_size);
}

void Tree::set_acl(Node& node, SharedAcl& acl, std::int32_t aversion, Zxid zxid) {
  ROOKERY_CHECK(undo_log_.empty());
  dirty_.before_change(node);
  acls_.retain(acl);
  acls_.release(*std::exchange(node.acl, &acl));
  node.aversion = aversion;
  if (!acl.is_public()) note_restriction(zxid);
}

void Tree::set_child_counters(Node& node, ChildCounters counters) {
  ROOKERY_CHECK(!is_undoable_);
  dirty_.before_change(node);
  node.set_child_counters(counters);
}

void Tree::begin() {
  ROOKERY_CHECK(!is_undoable_ && undo_log_.empty());
  is_undoable_ = true;
}

bool Tree::commit(Slice& slice) {
  ROOKERY_CHECK(is_undoable_);
  // The nodes are freed in the order of their removal, so each node's parent is still there when the node is freed.
  for (; committed_steps_ < undo_log_.size(); ++committed_steps_) {
    if (slice.is_over()) return false;
    auto& step = undo_log_[committed_steps_];
    if (auto* removed = std::get_if<Removed>(&step)) {
      slice.add_node(removed->path_size);
      free(std::move(removed->node));
    } else if (auto* set = std::get_if<DataSet>(&step)) {
      slice.add_node(0);
      set->data = {};
    }
  }
  undo_log_.clear();
  committed_steps_ = 0;
  is_undoable_ = false;
  return true;
}

bool Tree::rollback(Slice& slice) {
  ROOKERY_CHECK(is_undoable_ && committed_steps_ == 0);
  for (; !undo_log_.empty(); undo_log_.pop_back()) {
    if (slice.is_over()) return false;
    std::visit(
        [&](auto& step) {
          slice.add_node(step.path_size);
          undo(step);
        },
        undo_log_.back());
  }
  is_undoable_ = false;
  return true;
}

void Tree::undo(Added& added) {
  Family& family = *added.node->parent->family;
  --family.created;
  family.pzxid = added.old_pzxid;
  free(unlink(*added.node, added.path_size));
}

void Tree::undo(Removed& removed) {
  link(std::move(removed.node), removed.path_size).parent->family->pzxid = removed.old_pzxid;
}

void Tree::undo(DataSet& set) {
  Node& node = *set.node;
  add_to_totals(node, 0, size_of(set.data) - size_of(node.data));
  node.data = std::move(set.data);
  node.mzxid = set.mzxid;
  node.mtime = set.mtime;
  node.version = set.version;
}

bool Tree::has_changed_since(std::string_view path, Zxid zxid) const {
  // A quota's usage is rewritten without a new mzxid.
  if (is_below(path, quota_root_path)) return true;
  if (const Node* node = find(path)) return node->mzxid > zxid || node->pzxid() > zxid;
  // If the node has been removed, that has changed the children of the nearest ancestor that is left.
  const Node* ancestor = find("/");
  for (std::size_t start = 1; start < path.size();) {
    const std::size_t end = std::min(path.find('/', start), path.size());
    const Node* child = ancestor->child(path.substr(start, end - start));
    if (child == nullptr) break;
    ancestor = child;
    start = end + 1;
  }
  return ancestor->pzxid() > zxid;
}

const Tree::Ephemerals& Tree::ephemerals_of(SessionId session) const {
  static const Ephemerals none;
  const auto found = ephemerals_.find(session);
  return found == ephemerals_.end() ? none : found->second;
}

Node& Tree::link(Node::Owner owned, std::size_t path_size) {
  Node& node = *owned.release();
  index_.insert(node);
  attach(node, path_size);
  return node;
}

void Tree::attach(Node& node, std::size_t path_size) {
  acls_.retain(*node.acl);
  if (node.parent != nullptr) {
    node.parent->ensure_family().add(node);
    if (node.parent->child_count() == many_children + 1) large_directories_.insert(node.parent);
  }
  if (node.kind == NodeKind::ephemeral) {
    Ephemerals& owned = ephemerals_[node.owner()];
    owned.emplace(node.id, &node);
    owned.path_bytes += path_size;
    ++ephemeral_count_;
  }
  if (is_reapable(node)) reapable_.emplace(node.id, &node);
  if (path_size == quota_root_path.size() && node.is_at(quota_root_path)) quota_root_ = &node;
  ++node_count_;
  content_bytes_ += path_size;
  add_to_totals(node, 1, size_of(node.data));
}

Node::Owner Tree::unlink(Node& node, std::size_t path_size) {
  index_.erase(node);
  acls_.release(*node.acl);
  node.parent->family->remove(node);
  if (node.parent->child_count() == many_children) large_directories_.erase(node.parent);
  if (node.kind == NodeKind::ephemeral) {
    const auto owned = ephemerals_.find(node.owner());
    owned->second.erase(node.id);
    owned->second.path_bytes -= path_size;
    if (owned->second.empty()) ephemerals_.erase(owned);
    --ephemeral_count_;
  }
  if (is_reapable(node)) reapable_.erase(node.id);
  if (&node == quota_root_) quota_root_ = nullptr;
  --node_count_;
  content_bytes_ -= path_size;
  add_to_totals(node, -1, -size_of(node.data));
  return Node::Owner(&node);
}

void Tree::add_to_totals(const Node& node, std::int64_t nodes, std::int64_t data_bytes) {
  content_bytes_ += data_bytes;
  for (Node* above = node.parent; above != nullptr; above = above->parent) {
    above->family->descendants += nodes;
    above->family->descendant_data_bytes += data_bytes;
  }
}

void Tree::free(Node::Owner node) {
  if (before_freeing_) before_freeing_(*node);
  dirty_.before_free(*node);
  quota_figures_.forget(*node);
}

}  // namespace rookery::state
