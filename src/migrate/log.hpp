#pragma once

// ZooKeeper's log.* files.

#include <cstddef>
#include <optional>
#include <string_view>

#include "migrate/image.hpp"
#include "migrate/progress.hpp"

namespace rookery::migrate {

struct Replayed {
  std::size_t transactions = 0;
  /// Where a last entry starts that a crash cut off, before it could be acknowledged.
  std::optional<std::size_t> torn_at;
};

/// Applies the entries above the image's `last_zxid`. Takes any bytes, and throws Failure on damage or a gap.
Replayed replay_log(std::string_view bytes, Image& image, const Progress& progress = no_progress);

}  // namespace rookery::migrate
