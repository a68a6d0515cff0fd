#pragma once

#include <atomic>
#include <vector>

#include "cli/drills/script.hpp"

namespace rookery::drills {

/// The console of `rookery proxy`. Runs `schedule` and the commands typed on standard input concurrently, and prints
/// each command as it takes effect. Returns after `quit` or once `interrupted` is set. The result is false if any
/// command was invalid or failed.
bool run_console(testing::Proxy& proxy, std::vector<Step> schedule, const std::atomic<bool>& interrupted);

}  // namespace rookery::drills
