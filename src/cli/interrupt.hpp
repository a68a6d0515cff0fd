#pragma once

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <ctime>

#include "cli/exit.hpp"

namespace rookery::cli {

inline constexpr int interrupted_status = 128 + SIGINT;

/// Set by the signal handler of `catch_interrupts`. The shell clears it before each command.
inline std::atomic<bool> was_interrupted = false;

inline void stop_if_interrupted() {
  if (was_interrupted) throw CommandError(interrupted_status, "interrupted");
}

/// Makes SIGINT and SIGTERM set the returned flag instead of ending the process, so that the command can clean up. A
/// second signal does end the process, unless it comes within about a second of the first: timeout(1) sends each signal
/// twice.
inline const std::atomic<bool>& catch_interrupts() {
  static std::atomic<std::time_t> first = 0;
  const auto on_signal = [](int /*number*/) {
    const bool is_first = !was_interrupted.exchange(true);
    if (is_first) first = std::time(nullptr);
    if (std::time(nullptr) > first + 1) std::_Exit(interrupted_status);
  };
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, on_signal);
  return was_interrupted;
}

}  // namespace rookery::cli
