#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

namespace rookery::bench {

/// Counts durations in 128 buckets to each power of two, so that a quantile is at most 1% too high.
class Histogram {
 public:
  void add(std::chrono::nanoseconds duration) {
    const auto value = static_cast<std::uint64_t>(duration.count());
    const std::uint64_t shift = std::bit_width(value >> (precision_bits + 1));
    ++buckets_[(shift << precision_bits) + (value >> shift)];
  }

  void clear() { std::ranges::fill(buckets_, 0); }

  std::uint64_t count() const { return std::reduce(buckets_.begin(), buckets_.end()); }

  /// Returns the upper end of the first bucket at which the count reaches `fraction` of all durations.
  std::chrono::nanoseconds quantile(double fraction) const {
    const auto rank = static_cast<std::uint64_t>(std::ceil(fraction * static_cast<double>(count())));
    std::uint64_t bucket = 0;
    for (std::uint64_t seen = buckets_[0]; seen < rank;) seen += buckets_[++bucket];
    const std::uint64_t shift = std::max<std::uint64_t>(bucket >> precision_bits, 1) - 1;
    return std::chrono::nanoseconds(((bucket - (shift << precision_bits) + 1) << shift) - 1);
  }

 private:
  static constexpr std::uint64_t precision_bits = 7;

  std::vector<std::uint64_t> buckets_ = std::vector<std::uint64_t>((65 - precision_bits) << precision_bits);
};

}  // namespace rookery::bench
