#pragma once

// The commands of `rookery proxy`.

#include <string>
#include <string_view>
#include <vector>

#include "rookery/proxy.hpp"

namespace rookery::drills {

enum class Verb { cut, refuse, black_hole, delay, expire, heal, wait, repeat, status, help, quit };

struct Step {
  Verb verb{};
  Millis time{};
  testing::Direction direction = testing::Direction::both;
  std::string text;  ///< As it was written.
};

/// Commands are separated by semicolons or lines, and # starts a comment. Throws Failure.
std::vector<Step> parse_script(std::string_view text);

/// A line for each command.
std::string script_help();

}  // namespace rookery::drills
