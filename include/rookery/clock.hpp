#pragma once

#include <chrono>

namespace rookery {

/// The total time for which this machine has been suspended since it booted. std::chrono::steady_clock does not count
/// that time, but a session's timeout keeps running on the server.
std::chrono::milliseconds time_suspended();

}  // namespace rookery
