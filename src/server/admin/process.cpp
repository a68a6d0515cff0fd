#include "server/admin/process.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <ctime>
#include <filesystem>
#include <fstream>

namespace rookery::admin {
namespace {

double seconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
}

/// Linux 6.2 and later report the number of open file descriptors as the size of their directory. On older kernels they
/// are counted, and the count is cached for a second, because counting 10,000 takes milliseconds and anyone may request
/// the metrics in a loop.
std::uint64_t open_descriptors() {
  if (struct stat status{}; stat("/proc/self/fd", &status) == 0 && status.st_size > 0) return status.st_size;
  thread_local std::uint64_t count = 0;
  thread_local std::chrono::steady_clock::time_point stale_at;
  if (const auto now = std::chrono::steady_clock::now(); now >= stale_at) {
    std::error_code unreadable;
    count = std::distance(std::filesystem::directory_iterator("/proc/self/fd", unreadable), {});
    stale_at = now + std::chrono::seconds(1);
  }
  return count;
}

}  // namespace

ProcessUsage process_usage() {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  // If the process has no file descriptor left, the files in /proc cannot be opened and their figures are 0.
  std::uint64_t mapped_pages = 0;
  std::uint64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return {open_descriptors(), descriptors.rlim_cur, resident_pages * sysconf(_SC_PAGESIZE),
          seconds_on(CLOCK_PROCESS_CPUTIME_ID), seconds_on(CLOCK_THREAD_CPUTIME_ID)};
}

}  // namespace rookery::admin
