#pragma once

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <ctime>

#include "cli/exit.hpp"

namespace rookery::cli {

inline constexpr int interrupted_status = 128 + SIGINT;

/// The shell clears it before each command.
inline std::atomic<bool> was_interrupted = false;

inline void stop_if_interrupted() {
  if (was_interrupted) throw Stop(interrupted_status, "interrupted");
}

/// From here on, Ctrl-C and SIGTERM set the flag that this returns, so that the run can clean up. A later signal ends
/// the process. Not one that follows at once, though: timeout(1) sends each signal twice.
inline const std::atomic<bool>& catch_interrupts() {
  static std::atomic<std::time_t> first = 0;
  const auto on_signal = [](int /*number*/) {
    if (!was_interrupted.exchange(true)) first = std::time(nullptr);
    if (std::time(nullptr) > first + 1) std::_Exit(interrupted_status);
  };
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, on_signal);
  return was_interrupted;
}

}  // namespace rookery::cli
