#pragma once

#include <cstdint>

namespace rookery::admin {

/// The resources that this process uses.
struct ProcessUsage {
  std::uint64_t open_descriptors = 0;
  std::uint64_t max_descriptors = 0;
  std::uint64_t resident_bytes = 0;
  double cpu_seconds = 0;
  double thread_cpu_seconds = 0;  ///< The processor time of the thread that calls `process_usage`.
};

ProcessUsage process_usage();

}  // namespace rookery::admin
