#pragma once

// A mutation is one change to the tree that has already been decided, like a transaction in ZooKeeper's log. It holds
// the outcome, such as the new version or the full name of a sequential node, so applying it cannot fail.
//
// A mutation points at the nodes that it changes, which saves a second lookup. It must therefore be applied before
// anything else changes the tree. Its path and data must stay alive for as long as the resulting Change is used.

#include <cstdint>
#include <string_view>

#include "member/state/acl.hpp"
#include "member/state/node.hpp"
#include "wire/jute.hpp"

namespace rookery::state::mutation {

/// Adds a child that `parent` does not have yet.
struct Create {
  Node* parent = nullptr;
  std::string_view path;
  wire::Bytes data;
  SharedAcl* acl = nullptr;
  NodeKind kind = NodeKind::persistent;
  std::int64_t owner_or_ttl = 0;  ///< The session of an ephemeral node, or the time to live in milliseconds.
};

/// Deletes a node that has no children and is not the root.
struct Remove {
  Node* node = nullptr;
  std::string_view path;  ///< May be left empty. The applier then builds the path from the node.
};

struct SetData {
  Node* node = nullptr;
  std::string_view path;
  wire::Bytes data;
  std::int32_t new_version = 0;
};

/// Cannot be rolled back. ZooKeeper does not allow setACL in a multi.
struct SetAcl {
  Node* node = nullptr;
  std::string_view path;
  SharedAcl* acl = nullptr;
  std::int32_t new_aversion = 0;
};

/// Replaces the data of /zookeeper/config. The node's version becomes -1, as in ZooKeeper, and no quota is charged.
struct SetConfig {
  std::string_view data;  ///< Need only stay alive until the mutation has been applied.
};

/// Overrides the counters that Create and Remove advance in a parent. ZooKeeper's transactions need this when they are
/// replayed over a snapshot that already contains them. It emits no Change, and cannot be rolled back.
struct SetChildCounters {
  Node* node = nullptr;
  ChildCounters counters;
};

/// Fills a quota's usage node with the present size of the subtree that the quota covers. It emits no Change.
struct RecountQuota {
  Node* usage = nullptr;
  std::string_view path;  ///< The path of `usage`.
};

}  // namespace rookery::state::mutation
