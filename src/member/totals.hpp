#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>

namespace rookery::member {

/// Counts durations by size. It has no lock, since only the core loop uses it.
struct Durations {
  static constexpr std::array<std::int64_t, 19> bounds_ns{
      10'000,      25'000,        50'000,        100'000,       250'000,       500'000,     1'000'000,
      2'500'000,   5'000'000,     10'000'000,    25'000'000,    50'000'000,    100'000'000, 250'000'000,
      500'000'000, 1'000'000'000, 2'500'000'000, 5'000'000'000, 10'000'000'000};

  void add(std::chrono::nanoseconds duration, std::uint64_t times = 1) {
    counts[std::ranges::lower_bound(bounds_ns, duration.count()) - bounds_ns.begin()] += times;
    sum += duration * static_cast<double>(times);
  }

  std::array<std::uint64_t, bounds_ns.size() + 1> counts{};  ///< Up to each bound, and above the last.
  std::chrono::duration<double> sum{};
};

/// What a member has done since it started. Unlike `Traffic`, nobody can reset it.
struct Totals {
  Durations reads;  ///< From the arrival of a request until its reply is made.
  Durations writes;
  std::uint64_t watch_events = 0;
  std::uint64_t expired_sessions = 0;
  std::uint64_t dropped_connections = 0;  ///< Those that it closed for a reason that the log gives.
};

}  // namespace rookery::member
