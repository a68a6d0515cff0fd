#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "server/config/config.hpp"
#include "server/config/properties.hpp"

namespace rookery::config {

using Warn = std::function<void(const std::string& message)>;

/// What the configuration is loaded for. With `serve`, loading also checks that the data is not in a temporary folder
/// that systemd erases.
enum class Use : std::uint8_t { serve, other };

/// Reads the settings in a zoo.cfg, or takes the defaults if there is no file, and then applies `overrides`. Throws
/// Failure for a setting that is invalid or that would be unsafe to ignore.
Config load(const std::optional<std::filesystem::path>& file, const std::vector<Property>& overrides, const Warn& warn,
            Use use = Use::other);

}  // namespace rookery::config
