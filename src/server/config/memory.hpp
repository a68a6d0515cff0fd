#pragma once

#include <cstdint>
#include <filesystem>

namespace rookery::config {

/// Returns the machine's memory, or the memory limit of the container or service if that is lower. `root` is the folder
/// that contains proc and sys; tests pass their own.
std::uint64_t memory_bytes(const std::filesystem::path& root = "/");

}  // namespace rookery::config
