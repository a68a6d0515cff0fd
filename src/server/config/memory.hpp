#pragma once

#include <cstdint>
#include <filesystem>

namespace rookery::config {

/// The machine's memory, or the limit of the container or service where that is less. `root` has proc and sys.
std::uint64_t memory_bytes(const std::filesystem::path& root = "/");

}  // namespace rookery::config
