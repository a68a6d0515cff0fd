#pragma once

#include <chrono>
#include <cstdint>

namespace rookery {

using Millis = std::chrono::milliseconds;
using Instant = std::chrono::steady_clock::time_point;

/// The time, as the code without I/O is told it.
struct Now {
  Instant steady;            ///< For timeouts.
  std::int64_t unix_ms = 0;  ///< For what clients see.
};

}  // namespace rookery
