#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>

namespace rookery::member {

/// A histogram of durations. It has no lock, since only the core thread uses it.
struct Durations {
  static constexpr std::array<std::int64_t, 19> bounds_ns{
      10'000,      25'000,        50'000,        100'000,       250'000,       500'000,     1'000'000,
      2'500'000,   5'000'000,     10'000'000,    25'000'000,    50'000'000,    100'000'000, 250'000'000,
      500'000'000, 1'000'000'000, 2'500'000'000, 5'000'000'000, 10'000'000'000};

  void add(std::chrono::nanoseconds duration, std::uint64_t times = 1) {
    counts[std::ranges::lower_bound(bounds_ns, duration.count()) - bounds_ns.begin()] += times;
    sum += duration * static_cast<double>(times);
  }

  std::array<std::uint64_t, bounds_ns.size() + 1> counts{};  ///< One for each bound, and one for all above.
  std::chrono::duration<double> sum{};
};

/// The figures that the four-letter words show, for one connection or for all. An operator can reset them.
struct Traffic {
  std::uint64_t received = 0;
  std::uint64_t sent = 0;
  std::uint64_t answered = 0;
  std::chrono::nanoseconds total_latency{};
  std::chrono::nanoseconds min_latency{};
  std::chrono::nanoseconds max_latency{};

  void note_answer(std::chrono::nanoseconds latency) {
    min_latency = answered == 0 ? latency : std::min(min_latency, latency);
    max_latency = std::max(max_latency, latency);
    total_latency += latency;
    ++answered;
  }
};

/// What a member has done since it started. Unlike `Traffic`, nobody can reset it.
struct Totals {
  Durations reads;  ///< The time from the arrival of a request until its reply is made.
  Durations writes;
  Durations turns;
  std::uint64_t watch_events = 0;
  std::uint64_t expired_sessions = 0;
  std::uint64_t dropped_connections = 0;  ///< The connections that were closed for a logged reason.
};

}  // namespace rookery::member
