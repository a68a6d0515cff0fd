#pragma once

#include "base/time.hpp"

namespace rookery {

/// Reads the BootClock.
Instant current_time();

/// What std::chrono::steady_clock reads at `time`, provided that the machine is not suspended in between.
SteadyTime on_steady_clock(Instant time);

}  // namespace rookery
