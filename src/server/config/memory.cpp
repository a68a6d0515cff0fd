#include "server/config/memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "server/config/control_groups.hpp"

namespace rookery::config {

std::uint64_t memory_bytes(const std::filesystem::path& root) {
  auto bytes = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  for (const std::filesystem::path& group : control_groups(root, "memory")) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      if (std::uint64_t limit = 0; std::ifstream(group / file) >> limit) bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

}  // namespace rookery::config
