#include "base/file.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "base/check.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace rookery {

std::string read_small_file(const std::filesystem::path& file) {
  std::string text(limits::mib + 1, '\0');
  std::ifstream stream(file, std::ios::binary);
  stream.read(text.data(), std::ssize(text));
  if (!stream.is_open() || stream.bad()) {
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
  return std::string(trimmed(without_byte_order_mark(read_small_file(file))));
}

}  // namespace rookery
