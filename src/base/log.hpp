#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "base/time.hpp"

namespace rookery {

/// `text` with its control characters spelt as \xNN, so that a client's words cannot forge a line of output.
std::string printable(std::string_view text);

/// Keeps clients from flooding the log with lines of one kind.
class LogLimit {
 public:
  bool allows(Instant now) {
    constexpr int lines_a_second = 10;
    if (now - second_started_ >= std::chrono::seconds(1)) {
      second_started_ = now;
      lines_ = 0;
    }
    return ++lines_ <= lines_a_second;
  }

 private:
  Instant second_started_;
  int lines_ = 0;
};

/// Lines on stderr, from any thread. A message is always one line.
namespace log {

enum class Level { debug, info, warning, error };

void set_level(Level lowest);
void write(Level level, fmt::string_view format, fmt::format_args arguments);

template <class... Arguments>
void debug(fmt::format_string<const Arguments&...> format, const Arguments&... arguments) {
  write(Level::debug, format, fmt::make_format_args(arguments...));
}

template <class... Arguments>
void info(fmt::format_string<const Arguments&...> format, const Arguments&... arguments) {
  write(Level::info, format, fmt::make_format_args(arguments...));
}

template <class... Arguments>
void warning(fmt::format_string<const Arguments&...> format, const Arguments&... arguments) {
  write(Level::warning, format, fmt::make_format_args(arguments...));
}

template <class... Arguments>
void error(fmt::format_string<const Arguments&...> format, const Arguments&... arguments) {
  write(Level::error, format, fmt::make_format_args(arguments...));
}

}  // namespace log
}  // namespace rookery
