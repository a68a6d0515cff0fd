#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_set.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "member/state/tree.hpp"
#include "wire/records.hpp"

namespace rookery::offline {

/// ZooKeeper's nodes and sessions, as far as its snapshot and logs have been read.
///
/// ZooKeeper goes on applying transactions while it writes a snapshot. Such a fuzzy snapshot can hold things that no
/// client could ever see, such as a child of an ephemeral node or an ACL that the snapshot does not list. Replaying
/// the log repairs those, and `prepare_to_serve` refuses any that remain.
struct ZooKeeperState {
  /// The state of a ZooKeeper that has not had any transaction.
  static ZooKeeperState fresh();

  /// Adds an ACL of ZooKeeper's to the tree's table. In ZooKeeper, an ACL without entries lets anyone do anything.
  state::SharedAcl& intern_acl(wire::AclList acl) const;
  /// A placeholder for the ACL of a node whose key is missing from the snapshot's list of ACLs.
  state::SharedAcl& unknown_acl() const;

  std::unique_ptr<state::Tree> tree = std::make_unique<state::Tree>();
  absl::btree_map<std::uint64_t, std::int32_t> session_timeouts;  ///< In milliseconds, by session id.
  Zxid last_zxid{};

  /// The last digest found in the files. It describes ZooKeeper's tree as of `digest_zxid`.
  std::optional<std::uint64_t> digest;
  Zxid digest_zxid{};
  /// The ids of the nodes that ZooKeeper stores with `legacy_ttl_owner`. Only the digest depends on this.
  absl::flat_hash_set<std::uint64_t> legacy_ttl_nodes;
};

/// Does what ZooKeeper does between loading and serving: adds missing built-in nodes, deletes the ephemeral nodes of
/// sessions that are gone, and recounts the quotas' usage. Also empties /zookeeper/config.
///
/// Returns how many ephemeral nodes it deleted. Throws Failure if the tree is not one that a server could have.
std::size_t prepare_to_serve(ZooKeeperState& zookeeper);

}  // namespace rookery::offline
