#pragma once

#include <cstddef>
#include <filesystem>

namespace rookery::config {

/// Returns how many processors this process can keep busy: those that it may run on, or the quota of its container or
/// service, rounded down, if that is lower. It is at least 1. `root` contains proc and sys; tests pass their own.
std::size_t usable_processors(const std::filesystem::path& root = "/");

/// The default of ioThreads.
std::size_t default_io_threads(std::size_t processors);

}  // namespace rookery::config
