#pragma once

// The drills. Each returns the reason why it passed. A drill that fails or is skipped throws through Stage::end.

#include <string>

#include "cli/drills/stage.hpp"

namespace rookery::drills {

std::string blip(Stage& stage);
std::string expiry(Stage& stage);
std::string one_way(Stage& stage);
std::string storm(Stage& stage);

std::string fencing(Stage& stage);
std::string lost_wakeup(Stage& stage);
std::string herd(Stage& stage);

std::string gap(Stage& stage);
std::string resume(Stage& stage);

std::string slow_listener(Stage& stage);
std::string stale_reply(Stage& stage);
std::string bad_config(Stage& stage);

/// This drill needs an ensemble, so it starts one and makes its own Stage.
void failover(const Settings& settings, Report& report);

}  // namespace rookery::drills
