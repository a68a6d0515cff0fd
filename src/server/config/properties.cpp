#include "server/config/properties.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "base/check.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace rookery::config {
namespace {

constexpr std::string_view blanks = " \t\f";

std::string_view skip_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(blanks), text.size()));
}

/// Removes the first line from `text` and returns it without leading whitespace. A line ends in LF, CR or CRLF.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return skip_blanks(line);
}

bool is_continued(std::string_view line) {
  const std::size_t backslashes = line.size() - (line.find_last_not_of('\\') + 1);
  return backslashes % 2 == 1;
}

/// Removes the four digits of a \u escape from `text`, and returns the character as UTF-8.
std::string take_unicode(std::string_view& text, const Property& property) {
  const std::string_view digits = text.substr(0, 4);
  std::uint16_t code = 0;
  const char* end = std::from_chars(digits.begin(), digits.end(), code, 16).ptr;
  // The message does not quote the text, because it may be part of a password.
  if (end - digits.begin() != 4 || code == 0 || (code >= 0xd800 && code <= 0xdfff)) {
    throw Failure(
        fmt::format(R"({}: \u is no character: expected four hex digits, or \\ for a backslash)", property.place()));
  }
  text.remove_prefix(digits.size());
  const auto tail = [code](int shift) { return static_cast<char>(0x80 | (code >> shift & 0x3f)); };
  if (code < 0x80) return {static_cast<char>(code)};
  if (code < 0x800) return {static_cast<char>(0xc0 | code >> 6), tail(0)};
  return {static_cast<char>(0xe0 | code >> 12), tail(6), tail(0)};
}

/// Consumes `text` up to the first unescaped character that is one of `stops`. Returns the consumed text, with its
/// escapes resolved.
std::string take_until(std::string_view& text, std::string_view stops, const Property& property) {
  constexpr std::string_view letters = "tnrf";
  constexpr std::string_view controls = "\t\n\r\f";
  std::string taken;
  while (!text.empty() && stops.find(text.front()) == std::string_view::npos) {
    const bool escaped = text.front() == '\\' && text.size() > 1;
    const char character = text[escaped ? 1 : 0];
    text.remove_prefix(escaped ? 2 : 1);
    if (escaped && character == 'u') {
      taken += take_unicode(text, property);
    } else if (const std::size_t letter = letters.find(character); escaped && letter != std::string_view::npos) {
      taken += controls[letter];
    } else {
      taken += character;
    }
  }
  return std::string(trim(taken));
}

void split_into(Property& property, std::string_view line) {
  property.key = take_until(line, "=: \t\f", property);
  line = skip_blanks(line);
  if (line.starts_with('=') || line.starts_with(':')) line.remove_prefix(1);
  property.value = take_until(line, "", property);
}

}  // namespace

std::string Property::place() const { return line == 0 ? source : fmt::format("{}:{}", source, line); }

std::string_view trim(std::string_view text) {
  const auto is_blank = [](char character) { return static_cast<unsigned char>(character) <= ' '; };
  while (!text.empty() && (is_blank(text.front()) || text.starts_with(no_break_space))) {
    text.remove_prefix(is_blank(text.front()) ? 1 : no_break_space.size());
  }
  while (!text.empty() && (is_blank(text.back()) || text.ends_with(no_break_space))) {
    text.remove_suffix(is_blank(text.back()) ? 1 : no_break_space.size());
  }
  return text;
}

std::string_view as_text(std::string_view contents, const std::string& source) {
  if (contents.find('\0') != std::string_view::npos) {
    throw Failure(fmt::format("{} holds zero bytes, as UTF-16 and binary files do: save it as UTF-8", source));
  }
  return without_byte_order_mark(contents);
}

std::vector<Property> parse_properties(std::string_view text, const std::string& source) {
  text = as_text(text, source);
  std::vector<Property> properties;
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::string_view line = take_line(text);
    if (trim(line).empty() || line.starts_with('#') || line.starts_with('!')) continue;
    Property property{.source = source, .line = number};
    std::string joined;
    for (; is_continued(line); ++number) {
      joined += line.substr(0, line.size() - 1);
      line = take_line(text);
    }
    joined += line;
    split_into(property, joined);
    properties.push_back(std::move(property));
  }
  return properties;
}

std::vector<Property> read_properties(const std::filesystem::path& file) {
  return parse_properties(read_small_file(file), file.string());
}

}  // namespace rookery::config
