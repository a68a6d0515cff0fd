#pragma once

// The digest of the whole tree that ZooKeeper, from release 3.6 on, puts into each transaction and snapshot.

#include <cstdint>
#include <optional>

#include "offline/image.hpp"

namespace rookery::offline {

/// Reads one. Nothing if it is of a version that no release has written.
std::optional<std::uint64_t> read_digest(wire::Reader& reader);

/// For an image that is not yet settled.
bool has_digest(const Image& image, std::uint64_t digest);

}  // namespace rookery::offline
