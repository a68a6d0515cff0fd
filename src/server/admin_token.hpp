#pragma once

// Whoever can read a server's data folder may act as its super user, by logging in with the token kept there.

#include <filesystem>
#include <string>

namespace rookery::server {

std::filesystem::path admin_token_file(const std::filesystem::path& data_dir);

/// Makes the file admin.token if there is none, for its owner's eyes only. Throws Failure.
std::string ensure_admin_token(const std::filesystem::path& data_dir);

/// Throws Failure.
std::string read_admin_token(const std::filesystem::path& data_dir);

}  // namespace rookery::server
