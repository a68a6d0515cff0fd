#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "base/limits.hpp"
#include "member/state/acl.hpp"
#include "member/state/dirty_nodes.hpp"
#include "member/state/node.hpp"
#include "member/state/node_index.hpp"

namespace rookery::state {

inline constexpr std::string_view quota_root_path = "/zookeeper/quota";
inline constexpr std::string_view config_path = "/zookeeper/config";
/// A directory with more is large.
inline constexpr std::size_t many_children = 1'000;

/// Both come from the log, because replicas that read their own clocks would disagree.
struct Stamp {
  Zxid zxid{};
  std::int64_t unix_ms = 0;
};

/// The nodes, and every index and total over them. It changes what it is told to: Transaction decides what is allowed.
class Tree {
 public:
  using NodesById = absl::btree_map<std::uint64_t, Node*>;
  using NodeVisit = std::function<void(const Node&)>;

  Tree() = default;
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;
  ~Tree();

  /// Gives an empty tree the nodes that a fresh ZooKeeper has.
  void plant();
  /// Puts back a node of a checkpoint, after its parent. `find` sees it only after `finish_restore`.
  void restore(Node::Owner node, std::string_view path);
  void finish_restore(std::uint64_t last_id);

  Node* find(std::string_view path) const { return index_.find(path); }
  void prefetch(std::span<const std::string_view> paths) const { index_.prefetch(paths); }
  const Node& quota_root() const { return *quota_root_; }

  /// `node` comes with its name, kind, data and ACL.
  Node& add(Node& parent, Node::Owner node, std::string_view path, Stamp stamp);
  void remove(Node& node, std::string_view path, Zxid zxid);
  void set_data(Node& node, wire::Bytes data, Stamp stamp);
  /// With no new version, zxid or time, as for a quota's usage.
  void rewrite_data(Node& node, wire::Bytes data);
  /// Cannot be undone, as no multi can hold it.
  void set_acl(Node& node, SharedAcl& acl, Zxid zxid);

  /// `visit` gets each node that is gone for good, while it still knows its path.
  void before_freeing(NodeVisit visit) { before_freeing_ = std::move(visit); }

  /// Changes made between `begin` and `rollback` leave no trace.
  void begin() { undoable_ = true; }
  void commit();
  void rollback();

  const NodesById& ephemerals_of(SessionId session) const;
  const absl::flat_hash_map<SessionId, NodesById>& ephemerals() const { return ephemerals_; }
  /// Containers, and nodes with a time to live.
  const NodesById& reapable() const { return reapable_; }
  const absl::flat_hash_set<const Node*>& large_directories() const { return large_directories_; }

  /// No node was closed to world:anyone after this zxid, so a later change of a public node is public still.
  Zxid last_restriction() const { return last_restriction_; }
  void note_restriction(Zxid zxid) { last_restriction_ = zxid; }

  std::size_t node_count() const { return node_count_; }
  std::size_t ephemeral_count() const { return ephemeral_count_; }
  /// The lengths of all paths and data.
  std::uint64_t content_bytes() const { return content_bytes_; }
  /// What counts against maxTreeBytes.
  std::uint64_t bytes() const { return content_bytes_ + node_count_ * limits::record_overhead_bytes + acls_.bytes(); }

  std::uint64_t last_id() const { return last_id_; }
  AclTable& acls() { return acls_; }
  DirtyNodes& dirty() { return dirty_; }
  const DirtyNodes& dirty() const { return dirty_; }

 private:
  struct Added {
    Node* node;
    std::size_t path_size;
    Zxid old_pzxid;
  };
  struct Removed {
    Node::Owner node;
    std::size_t path_size;
    Zxid old_pzxid;
  };
  struct DataSet {
    Node* node;
    Value data;
    Zxid mzxid;
    std::int64_t mtime;
    std::int32_t version;
  };

  Node& link(Node::Owner owned, std::size_t path_size);
  void count_in(Node& node, std::size_t path_size);
  Node::Owner unlink(Node& node, std::size_t path_size);
  void add_to_totals(const Node& node, std::int64_t nodes, std::int64_t data_bytes);
  void free(Node::Owner node);
  void undo(Added& added);
  void undo(Removed& removed);
  void undo(DataSet& set);

  AclTable acls_;
  NodeIndex index_;              ///< Owns the nodes.
  std::deque<Node*> unindexed_;  ///< Owns those that are being restored.
  NodeVisit before_freeing_;
  DirtyNodes dirty_;
  absl::flat_hash_map<SessionId, NodesById> ephemerals_;
  NodesById reapable_;
  absl::flat_hash_set<const Node*> large_directories_;
  const Node* quota_root_ = nullptr;

  bool undoable_ = false;
  std::vector<std::variant<Added, Removed, DataSet>> undo_log_;

  std::uint64_t last_id_ = 0;
  std::size_t node_count_ = 0;
  std::size_t ephemeral_count_ = 0;
  std::uint64_t content_bytes_ = 0;
  Zxid last_restriction_{};
};

}  // namespace rookery::state
