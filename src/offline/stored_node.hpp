#pragma once

// How ZooKeeper stores a node, and the conversions to and from the nodes of our tree.

#include <cstdint>
#include <functional>
#include <limits>
#include <string_view>

#include "member/state/tree.hpp"

namespace rookery::offline {

/// ZooKeeper's StatPersisted.
struct StoredStat {
  Zxid czxid{};
  Zxid mzxid{};
  std::int64_t ctime = 0;
  std::int64_t mtime = 0;
  std::int32_t version = 0;
  std::int32_t created = 0;  ///< ZooKeeper's stored cversion: how many children were ever created. It can wrap around.
  std::int32_t aversion = 0;
  std::int64_t owner = 0;  ///< ZooKeeper's ephemeralOwner: 0, a session's id, or one of the special values below.
  Zxid pzxid{};

  static void fields(auto& self, auto& visit) {
    visit(self.czxid, self.mzxid, self.ctime, self.mtime, self.version, self.created, self.aversion, self.owner,
          self.pzxid);
  }
};

/// The owner of a container.
inline constexpr std::int64_t container_owner = std::numeric_limits<std::int64_t>::min();
/// The owner of a node with a time to live is `ttl_owner` with the milliseconds in `ttl_bits`.
inline constexpr std::int64_t ttl_owner = -(std::int64_t{1} << 56);
inline constexpr std::int64_t ttl_bits = (std::int64_t{1} << 40) - 1;
/// ZooKeeper 3.5.3 used this value in place of `ttl_owner`. Later releases keep it in the nodes that they load.
inline constexpr std::int64_t legacy_ttl_owner = container_owner;

state::NodeKind kind_of(std::int64_t owner);
/// The value for `Node::owner_or_ttl`.
std::int64_t owner_or_ttl_of(std::int64_t owner);

/// Our count of created children has 64 bits. A count that has turned negative in ZooKeeper goes on from 2^31.
constexpr std::int64_t widen_created(std::int32_t created) { return static_cast<std::uint32_t>(created); }

/// Makes a node that has all the fields of `stat`. The caller sets its id, parent, data and ACL.
state::Node::Owner make_node(std::string_view name, const StoredStat& stat);
StoredStat stored_stat(const state::Node& node);

/// Visits each node before its children. The paths are spelt as in a snapshot, where the root's path is empty.
void walk(const state::Tree& tree, const std::function<void(const state::Node&, std::string_view path)>& visit);

}  // namespace rookery::offline
