#pragma once

#include <set>
#include <string>

#include "base/time.hpp"

namespace rookery::server {

/// Logs warnings about troubles that recur at every attempt. In each period of 30 s it logs a given text only once, and
/// at most 30 different texts.
class WarningLimiter {
 public:
  void warn(const std::string& message);

 private:
  std::set<std::string> logged_;
  Instant period_start_;
};

}  // namespace rookery::server
