#include "admin/process.hpp"

#include <sys/resource.h>
#include <unistd.h>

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

}  // namespace

ProcessUsage process_usage() {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  // With no descriptor left, what comes from /proc is 0.
  std::error_code unreadable;
  const auto open = std::distance(std::filesystem::directory_iterator("/proc/self/fd", unreadable), {});
  std::uint64_t mapped_pages = 0;
  std::uint64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return {static_cast<std::uint64_t>(open), descriptors.rlim_cur, resident_pages * sysconf(_SC_PAGESIZE),
          seconds_on(CLOCK_PROCESS_CPUTIME_ID), seconds_on(CLOCK_THREAD_CPUTIME_ID)};
}

}  // namespace rookery::admin
