#pragma once

#include <absl/container/btree_set.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "member/state/value.hpp"
#include "rookery/types.hpp"
#include "wire/jute.hpp"

namespace rookery::state {

struct SharedAcl;
struct Node;

struct ByName {
  using is_transparent = void;

  static std::string_view name(const Node* node);
  static std::string_view name(std::string_view text) { return text; }
  template <class Left, class Right>
  bool operator()(const Left& left, const Right& right) const {
    return name(left) < name(right);
  }
};

using Children = absl::btree_set<Node*, ByName>;

/// The ten digits at the end of a sequential node's name, or an empty view if the name does not end in ten digits.
/// Comparing two results as text orders them by number.
std::string_view sequence_of(std::string_view name);

/// Orders sequential nodes by their numbers. Nodes with the same number are in reverse order of their names.
struct BySequence {
  using is_transparent = void;

  bool operator()(const Node* left, const Node* right) const;
  bool operator()(const Node* node, std::string_view sequence) const;
  bool operator()(std::string_view sequence, const Node* node) const;
};
/// The sequential children of one node, in the order in which they wait for a lock.
using Queue = absl::btree_set<const Node*, BySequence>;

/// A node's children and the counters over them. Most nodes never have a child, so this is allocated only when needed.
struct Family {
  Children children;
  std::int64_t created = 0;  ///< How many children were ever created, which is also the next sequence number.
  Zxid pzxid{};

  // These totals are kept up to date, so that no request has to walk a subtree to count it.
  std::int64_t name_bytes = 0;  ///< The sum of the lengths of the children's names.
  std::int64_t descendants = 0;
  std::int64_t descendant_data_bytes = 0;

  void add(Node& child);
  void remove(Node& child);
  /// The children whose names end in ten digits. The first call builds this index, unless `build_queue` has. It is
  /// then kept up to date, and freed when the last such child of a small directory is removed.
  const Queue& queue() const;
  /// Builds the index in slices. Each call looks at up to `most` children, and returns whether the index is complete.
  bool build_queue(std::size_t most) const;

 private:
  struct QueueIndex {
    Queue nodes;
    /// Until the index is complete, it may lack the children whose names sort after this one.
    std::optional<std::string> built_up_to{""};
  };

  mutable std::unique_ptr<QueueIndex> queue_;
};

/// The fields of a node that record the history of its children.
struct ChildCounters {
  std::int64_t created = 0;  ///< How many children were ever created, which is also the next sequence number.
  Zxid pzxid{};

  bool operator==(const ChildCounters&) const = default;
};

enum class NodeKind : std::uint8_t { persistent, ephemeral, container, ttl };

/// A znode. It stores its name and not its whole path. To save memory, the name lies in the same allocation: it begins
/// at `name_start` and runs past the end of the struct. The owner of an ephemeral node, or the time to live, follows
/// the name. Once a node is in a Tree, only that Tree changes it.
struct Node {
  struct Deleter {
    void operator()(Node* node) const;
  };
  using Owner = std::unique_ptr<Node, Deleter>;

  static Owner make(std::string_view name, NodeKind kind = NodeKind::persistent, std::int64_t owner_or_ttl = 0);

  std::string_view name() const { return {reinterpret_cast<const char*>(this) + name_offset(), name_size}; }
  std::int64_t owner_or_ttl() const {
    return has_owner_or_ttl(kind) ? wire::load<std::int64_t>(name().data() + name_size) : 0;
  }
  std::string path() const;
  /// The same as `this->path() == path`, without an allocation.
  bool is_at(std::string_view path) const;

  std::size_t child_count() const { return family ? family->children.size() : 0; }
  Node* child(std::string_view child_name) const;
  Zxid pzxid() const { return family ? family->pzxid : czxid; }
  ChildCounters child_counters() const { return {family ? family->created : 0, pzxid()}; }
  void set_child_counters(ChildCounters counters);
  /// Allocates the family if the node has none. `czxid` must have been set.
  Family& ensure_family();
  SessionId owner() const { return SessionId{kind == NodeKind::ephemeral ? owner_or_ttl() : 0}; }

  Stat stat() const {
    const auto children = static_cast<std::int32_t>(child_count());
    const std::int64_t created = family ? family->created : 0;
    // A client's cversion counts creations and deletions, and the deletions are `created - children`.
    return {czxid,    mzxid,   ctime,
            mtime,    version, static_cast<std::int32_t>(2 * created - children),
            aversion, owner(), static_cast<std::int32_t>(data.size()),
            children, pzxid()};
  }

  /// Whether the server should delete this node. It must have no children, and must be either a container that has had
  /// a child, or a node that has not been modified for longer than its time to live.
  bool is_due_for_reaping(std::int64_t unix_ms) const;

  std::uint64_t id = 0;  ///< The node's key in the checkpoint. It is above the parent's id, and is never reused.
  std::unique_ptr<Family> family;
  Value data;
  SharedAcl* acl = nullptr;
  Zxid czxid{};
  Zxid mzxid{};
  std::int64_t ctime = 0;
  std::int64_t mtime = 0;
  std::int32_t version = 0;
  std::int32_t aversion = 0;
  Node* parent = nullptr;
  std::uint32_t path_hash = 0;   ///< `NodeIndex::hash` of the whole path.
  std::uint32_t dirty_slot = 0;  ///< Belongs to DirtyNodes.
  std::uint32_t name_size = 0;
  NodeKind kind = NodeKind::persistent;  ///< Never changes, since the allocation's size depends on it.
  std::array<char, 3> name_start{};

  static constexpr std::size_t name_offset() { return sizeof(Node) - sizeof(name_start); }
  static bool has_owner_or_ttl(NodeKind of) { return of == NodeKind::ephemeral || of == NodeKind::ttl; }
};

inline std::string_view ByName::name(const Node* node) { return node->name(); }

inline bool Node::is_at(std::string_view path) const {
  if (parent == nullptr) return path == "/";
  for (const Node* node = this; node->parent != nullptr; node = node->parent) {
    if (path.size() <= node->name_size || !path.ends_with(node->name())) return false;
    path.remove_suffix(node->name_size);
    if (path.back() != '/') return false;
    path.remove_suffix(1);
  }
  return path.empty();
}

}  // namespace rookery::state
