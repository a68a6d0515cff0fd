#pragma once

#include "base/time.hpp"

namespace rookery {

/// The time for whatever must agree with other machines, such as a session's life. Unlike std::chrono::steady_clock it
/// goes on while this machine is suspended, as their clocks do.
Instant current_time();

/// What std::chrono::steady_clock reads at such a time, for timers and for users.
Instant on_steady_clock(Instant time);

}  // namespace rookery
