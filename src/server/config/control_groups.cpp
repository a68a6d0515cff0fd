#include "server/config/control_groups.hpp"

#include <algorithm>
#include <fstream>
#include <string>

#include "server/config/values.hpp"

namespace rookery::config {

std::vector<std::filesystem::path> control_groups(const std::filesystem::path& root, std::string_view controller) {
  const std::filesystem::path top = root / "sys/fs/cgroup";
  // A container sees its own group at the top, whatever /proc calls that group.
  std::vector<std::filesystem::path> groups = {top, top / controller};
  std::ifstream lines(root / "proc/self/cgroup");
  // Each line is NUMBER:CONTROLLERS:PATH. The line of version 2 has no controllers.
  for (std::string number, controllers, path;
       std::getline(lines, number, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path);) {
    if (!controllers.empty() && std::ranges::count(split(controllers, ','), controller) == 0) continue;
    std::filesystem::path group = controllers.empty() ? top : top / controller;
    for (const std::filesystem::path& name : std::filesystem::path(path).relative_path()) {
      group /= name;
      groups.push_back(group);
    }
  }
  return groups;
}

}  // namespace rookery::config
