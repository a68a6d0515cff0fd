#include "member/requests/write_window.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <utility>

namespace rookery::member {
namespace {

/// On a fast disk, a queue this long is needed to fill the batches.
const Instant::duration slack = std::chrono::microseconds(getenv("SLACK") ? atoi(getenv("SLACK")) : 500);
const int gain = getenv("GAIN") ? atoi(getenv("GAIN")) : 20;
constexpr Millis probe_interval{1'000};
/// On a slow disk or link, probes are at least this many round trips apart, so that they cost little throughput.
constexpr int round_trips_between_probes = 50;

}  // namespace

void WriteWindow::adjust(Instant now) {
  const Sample sample = *std::exchange(sample_, std::nullopt);
  const Instant::duration latency = now - sample.proposed;
  if (phase_ == Phase::draining) {
    phase_ = Phase::probing;
    return;
  }
  if (phase_ == Phase::probing || !sample.has_queue || bytes_ == least_bytes) {
    // The estimate falls at once and rises slowly, so that one stall does not open the window wide.
    unloaded_ = std::min({latency, (3 * unloaded_ + latency) / 4, 2 * unloaded_ + slack});
    unloaded_at_ = now;
  }

  // A window that the writes do not fill says nothing about how large it should be.
  if (phase_ == Phase::open && sample.fills_window) {
    const double ratio = std::chrono::duration<double>(gain * unloaded_ / 10 + slack) / std::max(latency, slack);
    const auto wanted = static_cast<std::size_t>(static_cast<double>(bytes_) * std::clamp(ratio, 0.75, 1.5));
    bytes_ = std::clamp(wanted, least_bytes, limits::unapplied_bytes);
  }
  const bool is_probe_due =
      now - unloaded_at_ > std::max<Instant::duration>(probe_interval, round_trips_between_probes * unloaded_);
  phase_ = is_probe_due ? Phase::draining : Phase::open;
}

}  // namespace rookery::member
