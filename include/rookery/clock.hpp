#pragma once

#include <chrono>

namespace rookery {

/// How long this machine has been suspended in all since it booted. std::chrono::steady_clock leaves that time out, but
/// the server goes on counting it against a session.
std::chrono::milliseconds time_suspended();

}  // namespace rookery
