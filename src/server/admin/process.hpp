#pragma once

#include <cstdint>

namespace rookery::admin {

/// What this process takes of the machine.
struct ProcessUsage {
  std::uint64_t open_descriptors = 0;
  std::uint64_t max_descriptors = 0;
  std::uint64_t resident_bytes = 0;
  double cpu_seconds = 0;
  double thread_cpu_seconds = 0;  ///< Of the thread that asks.
};

ProcessUsage process_usage();

}  // namespace rookery::admin
