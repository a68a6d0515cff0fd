#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace rookery::config {

/// Returns the folders that may hold limits for this process, such as systemd's MemoryMax or a container's processor
/// quota: those of its control group and of each ancestor, in cgroup version 2 and in the `controller` of version 1.
/// Some of the folders may not exist. `root` is the folder that contains proc and sys.
std::vector<std::filesystem::path> control_groups(const std::filesystem::path& root, std::string_view controller);

}  // namespace rookery::config
