#pragma once

#include <absl/container/btree_set.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

#include "rookery/types.hpp"
#include "wire/jute.hpp"

namespace rookery::state {

struct SharedAcl;
struct Node;

/// A node's data, null included, in one allocation that holds it as the wire does: a length, then the bytes.
class Value {
 public:
  Value() = default;
  explicit Value(wire::Bytes bytes) { assign(bytes); }

  void assign(wire::Bytes bytes) {
    if (!bytes) return encoded_.reset();
    if (!encoded_ || size() != bytes->size())
      encoded_ = std::make_unique_for_overwrite<char[]>(wire::encoded_size(*bytes));
    wire::fill(encoded_.get(), *bytes);
  }

  std::size_t size() const { return encoded_ ? wire::load<std::uint32_t>(encoded_.get()) : 0; }
  wire::Bytes bytes() const {
    if (!encoded_) return std::nullopt;
    return std::string_view(encoded_.get() + sizeof(std::uint32_t), size());
  }
  const void* address() const { return encoded_.get(); }

 private:
  std::unique_ptr<char[]> encoded_;
};

struct ByName {
  using is_transparent = void;

  static std::string_view name(const Node* node);
  static std::string_view name(std::string_view text) { return text; }
  template <class Left, class Right>
  bool operator()(const Left& left, const Right& right) const {
    return name(left) < name(right);
  }
};

/// The ten digits that end a sequential node's name, which order as text; empty for another name.
std::string_view sequence_of(std::string_view name);

/// Of nodes that have the same number, the first by name comes last.
struct BySequence {
  using is_transparent = void;

  bool operator()(const Node* left, const Node* right) const;
  bool operator()(const Node* node, std::string_view sequence) const;
  bool operator()(std::string_view sequence, const Node* node) const;
};
using Queue = absl::btree_set<const Node*, BySequence>;

/// What only a node that has had children needs. Most nodes are leaves.
struct Family {
  absl::btree_set<Node*, ByName> children;
  std::int64_t created = 0;  ///< Children ever created, which is also the next sequence number.
  Zxid pzxid{};

  // Running totals, so that no request has to walk a subtree to count it.
  std::int64_t name_bytes = 0;  ///< Of the children.
  std::int64_t descendants = 0;
  std::int64_t descendant_data_bytes = 0;

  void add(Node& child);
  void remove(Node& child);
  /// The children whose names end in a number. It is kept from the first call until there are none.
  const Queue& queue() const;

 private:
  mutable std::unique_ptr<Queue> queue_;
};

/// The fields of a node that record the history of its children.
struct ChildCounters {
  std::int64_t created = 0;  ///< How many children were ever created, which is also the next sequence number.
  Zxid pzxid{};

  bool operator==(const ChildCounters&) const = default;
};

enum class NodeKind : std::uint8_t { persistent, ephemeral, container, ttl };

/// The name, and not the whole path, runs on from the last field in the same allocation, and then the owner or the time
/// to live, if there is one. Only the Tree changes a node.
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
    return {czxid,    mzxid,   ctime,
            mtime,    version, static_cast<std::int32_t>(2 * created - children),
            aversion, owner(), static_cast<std::int32_t>(data.size()),
            children, pzxid()};
  }

  /// Whether this container or node with a time to live is due to be deleted.
  bool is_due_for_reaping(std::int64_t unix_ms) const;

  std::uint64_t id = 0;  ///< Its key in the checkpoint: above its parent's, and never used again.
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
  std::uint32_t path_hash = 0;   ///< For NodeIndex.
  std::uint32_t dirty_slot = 0;  ///< For DirtyNodes.
  std::uint32_t name_size = 0;
  NodeKind kind = NodeKind::persistent;  ///< Never changes.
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
