#include "server/peers/warning_limiter.hpp"

#include "base/clock.hpp"
#include "base/log.hpp"

namespace rookery::server {

void WarningLimiter::warn(const std::string& message) {
  constexpr std::chrono::seconds period{30};
  constexpr std::size_t max_per_period = 30;
  const Instant now = current_time();
  if (now - period_start_ >= period) {
    period_start_ = now;
    logged_.clear();
  }
  if (logged_.size() >= max_per_period || logged_.contains(message)) return;
  logged_.insert(message);
  log::warning("{}", message);
}

}  // namespace rookery::server
