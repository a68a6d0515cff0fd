#pragma once

// From release 3.6 on, ZooKeeper puts a digest of its whole tree into each transaction and each snapshot.

#include <cstddef>
#include <cstdint>
#include <optional>

#include "offline/zookeeper_state.hpp"

namespace rookery::offline {

/// A stored digest is an int for its version and a long for its value.
inline constexpr std::size_t digest_bytes = 12;

/// Reads a stored digest. Returns nothing unless its version is 2, the only one that ZooKeeper's releases write.
std::optional<std::uint64_t> read_digest(wire::Reader& reader);

/// Whether the tree has this digest. Call this before `prepare_to_serve`, which changes the tree.
bool has_digest(const ZooKeeperState& zookeeper, std::uint64_t digest);

}  // namespace rookery::offline
