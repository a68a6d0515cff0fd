#pragma once

#include <atomic>
#include <vector>

#include "cli/drills/script.hpp"

namespace rookery::drills {

/// Follows `schedule` and the commands on standard input side by side, and prints each as it takes effect. Returns on
/// `quit` or once `interrupted`: false if any command was wrong or failed.
bool run_console(testing::Proxy& proxy, std::vector<Step> schedule, const std::atomic<bool>& interrupted);

}  // namespace rookery::drills
