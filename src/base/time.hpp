#pragma once

#include <chrono>
#include <cstdint>

namespace rookery {

using Millis = std::chrono::milliseconds;

/// The clock of sessions, leases and elections. It counts from the machine's boot. Unlike std::chrono::steady_clock it
/// runs on while the machine is suspended, as the clocks of other machines do. It has no `now`, so that code without
/// I/O cannot read it by accident: see `current_time` in clock.hpp.
struct BootClock {
  using duration = std::chrono::nanoseconds;
};
using Instant = std::chrono::time_point<BootClock>;

/// A time on std::chrono::steady_clock, which the system's timers and the public API use. It is a different type from
/// Instant because the two clocks drift apart whenever the machine is suspended.
using SteadyTime = std::chrono::steady_clock::time_point;

/// The present time. Code without I/O is given this, and reads no clock itself.
struct Now {
  Instant steady;            ///< For timeouts.
  std::int64_t unix_ms = 0;  ///< For the times that clients see, such as a node's mtime. This clock can jump.
};

}  // namespace rookery
