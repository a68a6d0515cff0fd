#pragma once

// The drills. Each returns the reason why it passed. A drill that fails or is skipped throws through Context::end.

#include <string>

#include "cli/drills/context.hpp"

namespace rookery::drills {

std::string blip(Context& context);
std::string expiry(Context& context);
std::string one_way(Context& context);
std::string storm(Context& context);

std::string fencing(Context& context);
std::string lost_wakeup(Context& context);
std::string herd(Context& context);

std::string gap(Context& context);
std::string resume(Context& context);

std::string slow_listener(Context& context);
std::string stale_reply(Context& context);
std::string bad_config(Context& context);

/// This drill needs an ensemble, so it starts one and makes its own Context.
void failover(const Settings& settings, Report& report);

}  // namespace rookery::drills
