#include "rookery/path.hpp"

#include <algorithm>
#include <cstdint>

namespace rookery {
namespace {

/// Returns the length of the multi-byte UTF-8 character at the start of `text`, or 0 if the character is malformed or
/// not allowed in a path. ZooKeeper checks UTF-16 code units and forbids surrogates, so it allows nothing above U+FFFF.
std::size_t allowed_character(std::string_view text) {
  const auto lead = static_cast<std::uint8_t>(text[0]);
  const std::size_t length = (lead & 0xe0) == 0xc0 ? 2 : (lead & 0xf0) == 0xe0 ? 3 : 0;
  if (length == 0 || text.size() < length) return 0;
  std::uint32_t code = lead & (length == 2 ? 0x1f : 0x0f);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  const bool allowed =
      length == 2 ? code >= 0xa0 : (code >= 0x800 && code < 0xd800) || (code > 0xf8ff && code < 0xfff0);
  return allowed ? length : 0;
}

bool is_valid_name(std::string_view name) { return !name.empty() && name != "." && name != ".."; }

}  // namespace

bool is_valid_path(std::string_view path) {
  if (!path.starts_with('/')) return false;
  if (path.size() == 1) return true;
  std::size_t name_start = 1;
  for (std::size_t at = 1; at < path.size();) {
    const auto byte = static_cast<std::uint8_t>(path[at]);
    if (byte == '/') {
      if (!is_valid_name(path.substr(name_start, at - name_start))) return false;
      ++at;
      name_start = at;
    } else if (byte >= 0x20 && byte < 0x7f) {
      ++at;
    } else {
      const std::size_t length = allowed_character(path.substr(at));
      if (length == 0) return false;
      at += length;
    }
  }
  return is_valid_name(path.substr(name_start));
}

std::string child_path(std::string_view parent, std::string_view name) {
  std::string path(parent);
  if (parent != "/") path += '/';
  return path += name;
}

bool walks_before(std::string_view left, std::string_view right) {
  // The slash must sort lowest: "/a/b" is inside "/a", and so comes before "/a-b".
  const auto rank = [](char character) { return character == '/' ? 0 : static_cast<std::uint8_t>(character); };
  return std::ranges::lexicographical_compare(left, right, {}, rank, rank);
}

}  // namespace rookery
