#include "base/clock.hpp"

#include <algorithm>
#include <ctime>

namespace rookery {

Instant current_time() {
  timespec time{};
  ::clock_gettime(CLOCK_BOOTTIME, &time);
  return Instant(std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec));
}

Instant on_steady_clock(Instant time) {
  // Read in this order and rounded down, the time spent suspended is never overstated, so no timer is early.
  const Instant now = current_time();
  const Millis suspended = std::chrono::floor<Millis>(now - std::chrono::steady_clock::now());
  return time - std::max(suspended, Millis(0));
}

}  // namespace rookery
