#pragma once

#include <filesystem>
#include <string>

namespace rookery {

/// Reads a whole file of settings or keys. Throws Failure if the file cannot be read or is longer than 1 MiB.
std::string read_small_file(const std::filesystem::path& file);

/// Reads a secret from a file, and strips the byte order mark, spaces and line ends that an editor may put around it.
std::string read_secret(const std::filesystem::path& file);

}  // namespace rookery
