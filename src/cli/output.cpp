#include "cli/output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <cstdio>

#include "base/check.hpp"

namespace rookery::cli {
namespace {

namespace utf = boost::locale::utf;

/// Removes the first character from `text` and returns it. If it is malformed, removes one byte and returns
/// `utf::illegal`.
utf::code_point take_character(std::string_view& text) {
  const auto* next = text.begin();
  const utf::code_point character = utf::utf_traits<char>::decode(next, text.end());
  const bool is_valid = utf::is_valid_codepoint(character);
  text.remove_prefix(is_valid ? next - text.begin() : 1);
  return is_valid ? character : utf::illegal;
}

bool is_control(utf::code_point character) { return character < 0x20 || (character >= 0x7f && character < 0xa0); }

/// Returns `text` with each control character or malformed byte replaced by the result of `escape`.
std::string escaped(std::string_view text, const auto& escape) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const char* start = text.data();
    const utf::code_point character = take_character(text);
    const std::string_view bytes(start, text.data());
    if (character == utf::illegal || is_control(character)) {
      result += escape(character, bytes);
    } else {
      result += bytes;
    }
  }
  return result;
}

std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return utf::utf_traits<char>::is_lead(byte); });
}

}  // namespace

std::string for_terminal(std::string_view text, std::string_view kept) {
  return escaped(text, [&](utf::code_point /*character*/, std::string_view bytes) {
    if (kept.find(bytes) != std::string_view::npos) return std::string(bytes);
    std::string spelt;
    for (const unsigned char byte : bytes) spelt += fmt::format("\\x{:02x}", byte);
    return spelt;
  });
}

std::string wrapped(std::string_view paragraph) {
  constexpr std::size_t width = 100;
  std::string text(paragraph);
  for (std::size_t start = 0; text.size() - start > width;) {
    const std::size_t space = text.rfind(' ', start + width);
    if (space == std::string::npos || space < start) break;
    text[space] = '\n';
    start = space + 1;
  }
  return text;
}

void print_table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], width_of(for_terminal(row[column])));
  }
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string cell = for_terminal(row[column]);
      line += cell;
      if (column + 1 < row.size()) line.append(widths[column] - width_of(cell) + 2, ' ');
    }
    fmt::print("{}\n", line);
  }
}

Option json_option(bool& json) { return {"--json", "", &json, "Print JSON"}; }

void print_json(std::string_view json) {
  fmt::print("{}\n", escaped(json, [](utf::code_point character, std::string_view /*bytes*/) {
               return fmt::format("\\u{:04x}", character == utf::illegal ? 0xfffd : character);
             }));
}

void print_note(std::string_view text) {
  std::fflush(stdout);
  std::fputs(fmt::format("{}\n", text).c_str(), stderr);
}

void print_error(std::string_view message) { print_note("rookery: " + for_terminal(message)); }

void flush_output() {
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return;
  std::clearerr(stdout);
  throw Failure("cannot write to the standard output");
}

}  // namespace rookery::cli
