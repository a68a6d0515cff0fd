#include "server/config/private_tmp.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

namespace rookery::config {
namespace {

/// Finds the mount that contains `path`, or its nearest existing ancestor, and returns the folder of the file system
/// that is mounted there (the "root" field of mountinfo). Returns an empty string if the kernel does not report it.
std::string root_of_mount(const std::filesystem::path& path) {
  struct statx status{};
  std::filesystem::path existing = absolute(path);
  while (::statx(AT_FDCWD, existing.c_str(), 0, STATX_MNT_ID, &status) != 0 && existing.has_relative_path())
    existing = existing.parent_path();
  if ((status.stx_mask & STATX_MNT_ID) == 0) return "";

  std::ifstream mounts("/proc/self/mountinfo");
  std::uint64_t id = 0;
  for (std::string parent, device, root, rest; std::getline(mounts >> id >> parent >> device >> root, rest);) {
    if (id == status.stx_mnt_id) return root;
  }
  return "";
}

bool is_main_process_of_service() {
  const char* main_process = secure_getenv("SYSTEMD_EXEC_PID");
  return main_process != nullptr && main_process == std::to_string(::getpid());
}

}  // namespace

bool is_in_private_tmp(const std::filesystem::path& directory) {
  // For PrivateTmp, systemd mounts .../systemd-private-BOOT-UNIT-RANDOM/tmp over /tmp and /var/tmp.
  const std::string root = root_of_mount(directory);
  const std::size_t name = root.find("/systemd-private-");
  if (name == std::string::npos) return false;
  // Only Rookery's own service counts. Another service, such as a build agent, may deliberately start a throwaway
  // server in its own temporary folder.
  return root.find("-rookery", name) != std::string::npos || is_main_process_of_service();
}

}  // namespace rookery::config
