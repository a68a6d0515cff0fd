#include "base/log.hpp"

#include <spdlog/logger.h>

#include <array>
#include <memory>

#include "base/log_sink.hpp"

namespace rookery {

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte < 0x20 || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += character;
    }
  }
  return result;
}

namespace log {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("rookery", std::make_shared<StderrSink>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return instance;
}

spdlog::level::level_enum to_spdlog(Level level) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  return levels.at(static_cast<std::size_t>(level));
}

}  // namespace

void set_level(Level lowest) { logger().set_level(to_spdlog(lowest)); }

void write(Level level, fmt::string_view format, fmt::format_args arguments) {
  if (logger().should_log(to_spdlog(level))) {
    logger().log(to_spdlog(level), spdlog::string_view_t(printable(fmt::vformat(format, arguments))));
  }
}

}  // namespace log
}  // namespace rookery
