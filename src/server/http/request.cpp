#include "server/http/request.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "server/http/response.hpp"

namespace rookery::http {
namespace {

absl::string_view for_absl(std::string_view text) { return {text.data(), text.size()}; }

}  // namespace

std::string_view Request::header(std::string_view name) const {
  for (const auto& [key, value] : headers) {
    if (equal_ignoring_case(key, name)) return value;
  }
  return {};
}

bool Request::has_type(std::string_view type) const {
  return equal_ignoring_case(split(header("Content-Type"), ';').front(), type);
}

std::optional<std::string_view> Request::text(std::string_view name) const {
  for (const auto& [key, value] : parameters) {
    if (key == name) return value;
  }
  return std::nullopt;
}

std::optional<std::int64_t> Request::number(std::string_view name, std::int64_t least, std::int64_t most) const {
  const auto given = text(name);
  return given ? std::optional(as_number(name, *given, least, most)) : std::nullopt;
}

std::optional<int> Request::choice(std::string_view name, std::initializer_list<std::string_view> words) const {
  const auto given = text(name);
  return given ? std::optional(as_choice(name, *given, words)) : std::nullopt;
}

bool equal_ignoring_case(std::string_view left, std::string_view right) {
  return absl::EqualsIgnoreCase(for_absl(left), for_absl(right));
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  // For a null view Abseil returns no pieces at all, but callers expect one empty piece.
  for (const absl::string_view spaced : absl::StrSplit(text.empty() ? "" : for_absl(text), separator)) {
    const absl::string_view piece = absl::StripAsciiWhitespace(spaced);
    pieces.emplace_back(piece.data(), piece.size());
  }
  return pieces;
}

std::int64_t as_number(std::string_view name, std::string_view text, std::int64_t least, std::int64_t most) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number < least || number > most)
    throw bad_request(fmt::format("{} must be a decimal number from {} to {}", name, least, most));
  return number;
}

int as_choice(std::string_view name, std::string_view text, std::initializer_list<std::string_view> words) {
  const auto* const found = std::ranges::find(words, text);
  if (found == words.end()) throw bad_request(fmt::format("{} must be one of: {}", name, fmt::join(words, ", ")));
  return static_cast<int>(found - words.begin());
}

std::string from_base64(std::string_view name, std::string_view text) {
  std::string bytes;
  if (!absl::Base64Unescape(for_absl(text), &bytes)) throw bad_request(fmt::format("{} is not base64", name));
  return bytes;
}

}  // namespace rookery::http
