#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace rookery::offline {

/// Hears, often, how much of a step is done. A `total` of 0 is not known.
using Progress = std::function<void(std::string_view step, std::uint64_t done, std::uint64_t total)>;

inline void no_progress(std::string_view /*step*/, std::uint64_t /*done*/, std::uint64_t /*total*/) {}

}  // namespace rookery::offline
