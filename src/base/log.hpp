#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "base/time.hpp"

namespace rookery {

/// Returns `text` with its control characters escaped as \xNN, so that text from a client cannot forge a line of
/// output.
std::string printable(std::string_view text);

/// Allows ten log lines a second, so that clients cannot flood the log. Use one for each kind of line.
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

/// The log goes to stderr, and any thread may write to it. Each message is escaped so that it takes exactly one line.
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
