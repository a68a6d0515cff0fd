#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <array>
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
#include "member/state/quota_figures.hpp"
#include "member/state/slice.hpp"

namespace rookery::state {

inline constexpr std::string_view quota_root_path = "/zookeeper/quota";
inline constexpr std::string_view config_path = "/zookeeper/config";

/// The nodes that a fresh ZooKeeper has, parents first. No client can delete them.
inline constexpr std::array<std::string_view, 4> built_in_paths{"/", "/zookeeper", quota_root_path, config_path};
inline bool is_built_in(std::string_view path) { return std::ranges::count(built_in_paths, path) > 0; }

/// A node with more children than this is listed in `Tree::large_directories`.
inline constexpr std::size_t many_children = 1'000;

/// The zxid and time of a transaction. The time comes from the log, because the members' own clocks disagree.
struct Stamp {
  Zxid zxid{};
  std::int64_t unix_ms = 0;
};

/// The nodes, and every index and total over them. Once the tree has been loaded, only the Applier changes its nodes.
class Tree {
 public:
  using NodesById = absl::btree_map<std::uint64_t, Node*>;
  /// The ephemeral nodes of one session.
  struct Ephemerals : NodesById {
    std::size_t path_bytes = 0;  ///< The sum of the lengths of their paths.
  };
  using NodeVisit = std::function<void(const Node&)>;

  /// Makes a tree without any node, not even the root.
  Tree() = default;
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;
  ~Tree();

  /// Adds each built-in node that is missing. The Stat of its parent changes only in the count of children.
  void add_built_in_nodes();
  /// Adds a complete node from a checkpoint or a snapshot. Its parent must have been restored before it. `find` sees
  /// the restored nodes only after `finish_restore`.
  void restore(Node::Owner node, std::string_view path);
  /// `last_id` is the highest id that any node has had. New nodes get higher ids.
  void finish_restore(std::uint64_t last_id);

  Node* find(std::string_view path) const { return index_.find(path); }
  /// Whether a transaction after `zxid` may have changed what a read of `path` returns: whether the node exists, its
  /// data, or its list of children. The tree does not record when an ACL was set, so that is not covered.
  bool has_changed_since(std::string_view path, Zxid zxid) const;
  void prefetch(std::span<const std::string_view> paths) const { index_.prefetch(paths); }
  /// Visits every node, in no particular order.
  void for_each(const NodeVisit& visit) const { index_.for_each(visit); }
  /// The node /zookeeper/quota. It can be null only while ZooKeeper's files are being imported.
  const Node* quota_root() const { return quota_root_; }
  QuotaFiguresCache& quota_figures() const { return quota_figures_; }

  /// Offers a copy of `source` that was made ahead of time. A write that stores those very bytes takes the copy.
  void offer_copy(std::string_view source, Value copy) {
    copy_source_ = source.data();
    copy_ = std::move(copy);
  }

  /// Calls `visit` for each deleted node just before the node is freed. The node's `path()` still works then.
  void before_freeing(NodeVisit visit) { before_freeing_ = std::move(visit); }

  const Ephemerals& ephemerals_of(SessionId session) const;
  const absl::flat_hash_map<SessionId, Ephemerals>& ephemerals() const { return ephemerals_; }
  /// All containers and all nodes with a time to live.
  const NodesById& reapable() const { return reapable_; }
  const absl::flat_hash_set<const Node*>& large_directories() const { return large_directories_; }

  /// After this zxid, no setACL has left a node without READ for world:anyone. So a node that anyone could read at a
  /// later zxid can still be read by anyone, and its present ACL need not be looked up.
  Zxid last_restriction() const { return last_restriction_; }
  void note_restriction(Zxid zxid) { last_restriction_ = zxid; }

  std::size_t node_count() const { return node_count_; }
  std::size_t ephemeral_count() const { return ephemeral_count_; }
  /// The sum of the lengths of all paths and data.
  std::uint64_t content_bytes() const { return content_bytes_; }
  /// The size that maxTreeBytes limits.
  std::uint64_t bytes() const { return content_bytes_ + node_count_ * limits::record_overhead_bytes + acls_.bytes(); }

  std::uint64_t last_id() const { return last_id_; }
  AclTable& acls() { return acls_; }
  DirtyNodes& dirty() { return dirty_; }
  const DirtyNodes& dirty() const { return dirty_; }

 private:
  friend class Applier;

  void assign(Value& value, wire::Bytes data) {
    const bool is_copied =
        copy_source_ != nullptr && data && data->data() == copy_source_ && data->size() == copy_.size();
    if (!is_copied) return value.assign(data);
    value = std::exchange(copy_, {});
    copy_source_ = nullptr;
  }

  /// The caller has set the node's name, kind, data and ACL. This sets the other fields.
  Node& add(Node& parent, Node::Owner node, std::string_view path, Stamp stamp);
  void remove(Node& node, std::string_view path, Zxid zxid);
  void set_data(Node& node, std::size_t path_size, wire::Bytes data, std::int32_t version, Stamp stamp);
  /// Replaces the data and leaves the version, mzxid and mtime alone, as ZooKeeper does with a quota's usage.
  void rewrite_data(Node& node, std::size_t path_size, wire::Bytes data);
  /// This cannot be rolled back. After `begin` it must be the only change, and `commit` must follow.
  void set_acl(Node& node, SharedAcl& acl, std::int32_t aversion, Zxid zxid);
  /// This cannot be rolled back, and must not be called between `begin` and `commit`.
  void set_child_counters(Node& node, ChildCounters counters);

  /// Starts to record changes in the undo log, so that `rollback` can take them back.
  void begin();
  /// These two work off the undo log until the slice is over. They must be called again until they return true.
  bool commit(Slice& slice);
  bool rollback(Slice& slice);

  // The entries of the undo log. Each holds what is needed to take one change back.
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
    std::size_t path_size;
    Value data;
    Zxid mzxid;
    std::int64_t mtime;
    std::int32_t version;
  };
  void undo(Added& added);
  void undo(Removed& removed);
  void undo(DataSet& set);

  /// Takes ownership of a node, and enters it in the index by path and in everything that `attach` covers.
  Node& link(Node::Owner owned, std::size_t path_size);
  /// Enters a node among its parent's children, in the totals, and in every index except the index by path.
  void attach(Node& node, std::size_t path_size);
  /// The reverse of `link`.
  Node::Owner unlink(Node& node, std::size_t path_size);
  void add_to_totals(const Node& node, std::int64_t nodes, std::int64_t data_bytes);
  void free(Node::Owner node);

  AclTable acls_;
  NodeIndex index_;              ///< The tree owns the nodes in this index.
  std::deque<Node*> unindexed_;  ///< The tree also owns these restored nodes, which `finish_restore` will index.
  NodeVisit before_freeing_;
  DirtyNodes dirty_;
  absl::flat_hash_map<SessionId, Ephemerals> ephemerals_;
  NodesById reapable_;
  absl::flat_hash_set<const Node*> large_directories_;
  const Node* quota_root_ = nullptr;
  mutable QuotaFiguresCache quota_figures_;

  const char* copy_source_ = nullptr;
  Value copy_;

  bool is_undoable_ = false;
  std::vector<std::variant<Added, Removed, DataSet>> undo_log_;
  std::size_t committed_steps_ = 0;  ///< How far `commit` has come in the undo log.

  std::uint64_t last_id_ = 0;
  std::size_t node_count_ = 0;
  std::size_t ephemeral_count_ = 0;
  std::uint64_t content_bytes_ = 0;
  Zxid last_restriction_{};
};

}  // namespace rookery::state
