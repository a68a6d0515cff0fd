#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/limits.hpp"
#include "base/time.hpp"
#include "member/replica/ticket.hpp"

namespace rookery::member {

/// Decides how many bytes of writes a member keeps in flight, which is from their proposal until they are applied.
///
/// With too few bytes in flight, the disk and the network are idle. With too many, the extra writes only queue, and a
/// quiet client's write waits behind them. So the window times one write after another. It grows while writes take less
/// than twice as long as they do without a queue, and shrinks while they take longer.
class WriteWindow {
 public:
  static constexpr std::size_t least_bytes = 64 * limits::kib;

  std::size_t bytes() const { return phase_ == Phase::open ? bytes_ : least_bytes; }

  /// `bytes_ahead` is what was in flight before this write, and `bytes_in_flight` includes it.
  void on_proposed(replica::Ticket ticket, std::size_t bytes_ahead, std::size_t bytes_in_flight, Instant now) {
    // The write that fills the window is the one to time, because a quiet client's write would wait as long.
    const bool fills_window = bytes_in_flight >= bytes() / 8 * 7;
    if (!sample_ || (fills_window && !sample_->fills_window))
      sample_ = {ticket, now, fills_window, /*has_queue=*/bytes_ahead > least_bytes};
  }
  void on_applied(replica::Ticket ticket, Instant now) {
    if (sample_ && sample_->ticket == ticket) adjust(now);
  }

 private:
  /// Under a lasting flood every write has a queue ahead of it. So now and then the window closes for two round trips:
  /// one drains the queue, and the other is timed without it.
  enum class Phase : std::uint8_t { open, draining, probing };

  struct Sample {
    replica::Ticket ticket;
    Instant proposed;
    bool fills_window = false;
    bool has_queue = false;
  };

  void adjust(Instant now);

  std::size_t bytes_ = 4 * least_bytes;
  Phase phase_ = Phase::open;
  Instant::duration unloaded_{};  ///< How long a write takes without a queue.
  Instant unloaded_at_;
  std::optional<Sample> sample_;
};

}  // namespace rookery::member
