#include "base/clock.hpp"

#include <algorithm>
#include <ctime>

#include "rookery/clock.hpp"

namespace rookery {

Instant current_time() {
  timespec time{};
  ::clock_gettime(CLOCK_BOOTTIME, &time);
  return Instant(std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec));
}

Millis time_suspended() {
  // Read in this order and rounded down, the time spent suspended is never overstated, so no timer is early.
  const Instant now = current_time();
  return std::max(std::chrono::floor<Millis>(now - std::chrono::steady_clock::now()), Millis(0));
}

Instant on_steady_clock(Instant time) { return time - time_suspended(); }

}  // namespace rookery
