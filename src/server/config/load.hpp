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

/// For `serve` the data must also be in a place that outlasts this process.
enum class Use : std::uint8_t { serve, other };

/// The settings in a zoo.cfg, or the defaults without one, and then `overrides`. Throws Failure on what is wrong
/// and on what would be unsafe to ignore.
Config load(const std::optional<std::filesystem::path>& file, const std::vector<Property>& overrides, const Warn& warn,
            Use use = Use::other);

}  // namespace rookery::config
