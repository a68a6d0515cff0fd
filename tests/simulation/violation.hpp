#pragma once

#include <fmt/core.h>

#include <stdexcept>

namespace rookery::test {

/// Thrown when the simulation finds a broken promise. It ends the run of that seed.
class Violation : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws a Violation with the formatted message unless the condition holds.
template <class... Arguments>
void require(bool holds, fmt::format_string<const Arguments&...> otherwise, const Arguments&... arguments) {
  if (!holds) throw Violation(fmt::vformat(otherwise, fmt::make_format_args(arguments...)));
}

}  // namespace rookery::test
