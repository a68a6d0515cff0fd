#include "server/config/memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

namespace rookery::config {
namespace {

/// Returns the files that may hold a memory limit (such as systemd's MemoryMax) for this process's control group and
/// for each of its ancestors.
std::vector<std::filesystem::path> limit_files(const std::filesystem::path& root) {
  const std::filesystem::path top = root / "sys/fs/cgroup";
  std::vector<std::filesystem::path> files = {top / "memory.max", top / "memory/memory.limit_in_bytes"};
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    constexpr std::string_view unified = "0::/";
    if (!line.starts_with(unified)) continue;
    std::filesystem::path group = top;
    for (const auto& name : std::filesystem::path(line.substr(unified.size()))) {
      group /= name;
      files.push_back(group / "memory.max");
    }
  }
  return files;
}

}  // namespace

std::uint64_t memory_bytes(const std::filesystem::path& root) {
  auto bytes = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  for (const std::filesystem::path& file : limit_files(root)) {
    if (std::uint64_t limit = 0; std::ifstream(file) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

}  // namespace rookery::config
