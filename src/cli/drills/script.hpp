#pragma once

// Parses the commands of `rookery proxy`.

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
  std::string text;  ///< The command as the user wrote it.
};

/// Parses commands separated by semicolons or newlines. A # starts a comment. Throws Failure.
std::vector<Step> parse_script(std::string_view text);

/// Returns the help text, which has one line for each command.
std::string script_help();

}  // namespace rookery::drills
