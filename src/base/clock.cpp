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
  // Reading the clocks in this order and rounding down never overstates the time spent suspended, so no timer fires
  // early.
  const auto since_boot = current_time().time_since_epoch();
  const auto awake = std::chrono::steady_clock::now().time_since_epoch();
  return std::max(std::chrono::floor<Millis>(since_boot - awake), Millis(0));
}

SteadyTime on_steady_clock(Instant time) { return SteadyTime(time.time_since_epoch() - time_suspended()); }

}  // namespace rookery
