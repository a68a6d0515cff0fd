#include "base/file.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "base/check.hpp"
#include "base/limits.hpp"

namespace rookery {

std::string read_small_file(const std::filesystem::path& file) {
  std::string text(limits::mib + 1, '\0');
  std::ifstream stream(file, std::ios::binary);
  if (!stream || stream.read(text.data(), std::ssize(text)).bad()) {
    throw Failure(fmt::format("cannot read {}: {}", file.string(), std::strerror(errno)));
  }
  text.resize(stream.gcount());
  if (text.size() > limits::mib) {
    throw Failure(fmt::format("{} is too long for a configuration file: the limit is 1 MiB", file.string()));
  }
  text.shrink_to_fit();
  return text;
}

std::string read_secret(const std::filesystem::path& file) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  constexpr std::string_view blanks = " \t\r\n";
  std::string text = read_small_file(file);
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  text.erase(text.find_last_not_of(blanks) + 1);
  return text.erase(0, text.find_first_not_of(blanks));
}

}  // namespace rookery
