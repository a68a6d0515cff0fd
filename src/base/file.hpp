#pragma once

#include <filesystem>
#include <string>

namespace rookery {

/// All of a file of settings or keys. Throws Failure if it cannot be read or is longer than 1 MiB.
std::string read_small_file(const std::filesystem::path& file);

/// The secret in a file, without the byte order mark, blanks and line ends that an editor may put around it.
std::string read_secret(const std::filesystem::path& file);

}  // namespace rookery
