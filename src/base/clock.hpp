#pragma once

#include "base/time.hpp"

namespace rookery {

/// Reads the BootClock.
Instant current_time();

/// Converts `time` to std::chrono::steady_clock. The result is right unless the machine is suspended between now and
/// `time`.
SteadyTime on_steady_clock(Instant time);

}  // namespace rookery
