#pragma once

#include <sys/resource.h>

#include <cstddef>

namespace rookery {

/// Raises the limit on open files from the usual 1,024 as far as it goes, and returns it.
inline std::size_t raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

}  // namespace rookery
