#pragma once

#include <sys/resource.h>

#include <cstddef>

namespace rookery {

/// Raises the soft limit on open files (usually 1,024) to the hard limit, and returns the new limit.
inline std::size_t raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

}  // namespace rookery
