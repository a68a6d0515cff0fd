#include "server/config/processors.hpp"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <thread>

#include "server/config/control_groups.hpp"

namespace rookery::config {
namespace {

/// A request costs its I/O thread about five times what it costs the core thread, so more would only wait for that one.
constexpr std::size_t most_useful_io_threads = 6;

std::size_t allowed_processors() {
  cpu_set_t allowed;
  // The call fails on a machine with more processors than a cpu_set_t holds.
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return std::thread::hardware_concurrency();
  return CPU_COUNT(&allowed);
}

}  // namespace

std::size_t usable_processors(const std::filesystem::path& root) {
  std::size_t processors = allowed_processors();
  for (const std::filesystem::path& group : control_groups(root, "cpu")) {
    // A group without a quota has "max" in version 2, and -1 in version 1.
    std::int64_t quota = 0;
    std::int64_t period = 0;
    if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
      std::ifstream(group / "cpu.cfs_quota_us") >> quota;
      std::ifstream(group / "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) processors = std::min(processors, static_cast<std::size_t>(quota / period));
  }
  return std::max<std::size_t>(processors, 1);
}

/// With two processors, a single I/O thread would have nearly all the work that the core thread has without it, and the
/// threads of the log and the checkpoints would have no processor left.
std::size_t default_io_threads(std::size_t processors) {
  return processors <= 2 ? 0 : std::min(processors - 1, most_useful_io_threads);
}

}  // namespace rookery::config
