#include "member/requests/write_window.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace rookery::member {
namespace {

/// On a fast disk, a queue this long is needed to fill the batches.
constexpr Instant::duration slack = std::chrono::microseconds(500);
/// The time that a write takes without a queue is believed to double in no less than about this time.
constexpr Millis rise_time{2'000};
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
    // The estimate falls at once and rises slowly. A flood keeps the disk busy with checkpoints, and if the estimate
    // followed those slow moments, the window would grow and feed the flood further.
    const double rise = 1 + std::chrono::duration<double>(now - unloaded_at_) / rise_time;
    const bool is_first = unloaded_ == Instant::duration::zero();
    unloaded_ =
        is_first ? latency : std::min(latency, std::chrono::ceil<Instant::duration>(unloaded_ * std::min(rise, 2.0)));
    unloaded_at_ = now;
  }

  // A window that the writes do not fill says nothing about how large it should be.
  if (phase_ == Phase::open && sample.fills_window) {
    const double ratio = std::chrono::duration<double>(2 * unloaded_ + slack) / std::max(latency, slack);
    const auto wanted = static_cast<std::size_t>(static_cast<double>(bytes_) * std::clamp(ratio, 0.75, 1.5));
    bytes_ = std::clamp(wanted, least_bytes, limits::unapplied_bytes);
  }
  const bool is_probe_due =
      now - unloaded_at_ > std::max<Instant::duration>(probe_interval, round_trips_between_probes * unloaded_);
  phase_ = is_probe_due ? Phase::draining : Phase::open;
}

}  // namespace rookery::member
