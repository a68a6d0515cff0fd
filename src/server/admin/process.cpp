#include "server/admin/process.hpp"

#include <sys/resource.h>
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

/// Counts the open file descriptors. The count is cached for a second, because counting 10,000 takes milliseconds and
/// anyone may request the metrics in a loop.
std::uint64_t open_descriptors() {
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
