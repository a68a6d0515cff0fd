#include "server/config/values.hpp"

#include <fmt/core.h>

#include <cctype>
#include <charconv>

#include "base/check.hpp"

namespace rookery::config {

std::string message_about(const Property& property, std::string_view remark) {
  const std::string key = lower_case(property.key);
  const bool secret = key.ends_with("password") || key.ends_with("superdigest");
  return fmt::format("{}: {}={}: {}", property.place(), property.key, secret ? "(hidden)" : property.value, remark);
}

void reject(const Property& property, std::string_view reason) { throw Failure(message_about(property, reason)); }

std::optional<std::int64_t> parse_number(std::string_view text, std::int64_t least, std::int64_t most) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  if (hexadecimal) text.remove_prefix(2);
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, hexadecimal ? 16 : 10);
  if (error != std::errc{} || end != text.end() || number < least || number > most) return std::nullopt;
  return number;
}

std::int64_t as_number(const Property& property, std::int64_t least, std::int64_t most) {
  if (const auto number = parse_number(property.value, least, most)) return *number;
  const bool commented = property.value.find('#') != std::string::npos;
  reject(property, fmt::format("expected a whole number from {} to {}{}", least, most,
                               commented ? " (a comment needs a line of its own)" : ""));
}

bool as_switch(const Property& property, std::string_view on, std::string_view off) {
  const std::string word = lower_case(property.value);
  if (word != on && word != off) reject(property, fmt::format("expected {} or {}", on, off));
  return word == on;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (true) {
    const std::size_t end = text.find(separator);
    pieces.push_back(trim(text.substr(0, end)));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& character : lowered) character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  return lowered;
}

std::string without_brackets(std::string_view host) {
  return std::string(host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host);
}

}  // namespace rookery::config
