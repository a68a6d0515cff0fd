#pragma once

// A zxid of ZooKeeper's has the leader's epoch in its upper 32 bits, and a counter in its lower 32 bits.

#include <cstdint>

#include "rookery/types.hpp"

namespace rookery::offline {

constexpr std::int64_t epoch_of(Zxid zxid) { return to_int(zxid) >> 32; }
constexpr std::uint32_t counter_of(Zxid zxid) { return static_cast<std::uint32_t>(to_int(zxid)); }

/// The zxid with counter 0. No transaction has it: the first transaction of an epoch has counter 1.
constexpr Zxid start_of_epoch(std::int64_t epoch) { return Zxid{epoch << 32}; }

/// Whether `next` can come directly after `last` in a log: it has the next counter, or is the first of a later epoch.
constexpr bool follows(Zxid next, Zxid last) {
  if (next <= last) return false;
  return to_int(next) - 1 == to_int(last) || (epoch_of(next) > epoch_of(last) && counter_of(next) == 1);
}

}  // namespace rookery::offline
