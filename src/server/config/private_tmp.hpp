#pragma once

#include <filesystem>

namespace rookery::config {

/// Whether this process is a systemd service with PrivateTmp, and `directory` is in its private /tmp or /var/tmp.
/// The directory need not exist yet.
bool is_in_private_tmp(const std::filesystem::path& directory);

}  // namespace rookery::config
