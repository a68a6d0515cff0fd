#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace rookery::offline {

/// Is told how much of a step is done. It can be called for every node, so it must be cheap. A `total` of 0 means that
/// the total is not known.
using Progress = std::function<void(std::string_view step, std::uint64_t done, std::uint64_t total)>;

inline void no_progress(std::string_view /*step*/, std::uint64_t /*done*/, std::uint64_t /*total*/) {}

}  // namespace rookery::offline
