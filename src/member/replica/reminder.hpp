#pragma once

#include <chrono>
#include <optional>

#include "base/time.hpp"

namespace rookery::replica {

/// Paces the log lines that explain why a member is waiting. A wait of under 3 s is not worth a line. A longer wait is
/// explained after 3 s, and again every 30 s.
class Reminder {
 public:
  /// Call this for as long as the wait lasts. The first call starts the clock. Returns true when a line is due, and
  /// then counts that line as written.
  bool poll(Instant now) {
    if (!due_) due_ = now + std::chrono::seconds(3);
    if (now < *due_) return false;
    due_ = now + std::chrono::seconds(30);
    return true;
  }

 private:
  std::optional<Instant> due_;
};

}  // namespace rookery::replica
