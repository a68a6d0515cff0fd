#pragma once

// The admin token is a secret in the file admin.token in a server's data folder. Whoever can read that file can log in
// to the server as its super user.

#include <filesystem>
#include <string>

namespace rookery::server {

std::filesystem::path admin_token_file(const std::filesystem::path& data_dir);

/// Returns the token. If the file is missing, first creates it with a random token, readable only by its owner. Throws
/// Failure.
std::string ensure_admin_token(const std::filesystem::path& data_dir);

/// Returns the token. Throws Failure if the file cannot be read or the token is too short.
std::string read_admin_token(const std::filesystem::path& data_dir);

}  // namespace rookery::server
