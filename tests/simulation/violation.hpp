#pragma once

#include <fmt/core.h>

#include <stdexcept>

namespace rookery::test {

/// A broken promise. It ends the run.
class Violation : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Arguments>
void require(bool holds, fmt::format_string<const Arguments&...> otherwise, const Arguments&... arguments) {
  if (!holds) throw Violation(fmt::vformat(otherwise, fmt::make_format_args(arguments...)));
}

}  // namespace rookery::test
