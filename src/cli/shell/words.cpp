#include "cli/shell/words.hpp"

#include <algorithm>

namespace rookery::cli {
namespace {

constexpr std::string_view blanks = " \t\r\n";

bool is_quote(char character) { return character == '"' || character == '\''; }

/// Reads a quoted word. `next` must point at the opening quote, and is moved past the closing quote. Returns false if
/// the quote is not closed.
bool take_quoted(std::string_view line, std::size_t& next, std::string& word) {
  const char quote = line[next];
  ++next;
  for (; next < line.size() && line[next] != quote; ++next) {
    const std::string_view pair = line.substr(next, 2);
    if (quote == '"' && (pair == R"(\")" || pair == R"(\\)")) ++next;
    word += line[next];
  }
  if (next == line.size()) return false;
  ++next;
  return true;
}

}  // namespace

Words split_words(std::string_view line) {
  Words words;
  for (std::size_t next = line.find_first_not_of(blanks); next != std::string_view::npos;
       next = line.find_first_not_of(blanks, next)) {
    const std::size_t end = std::min(line.find_first_of(blanks, next), line.size());
    if (line[next] == '#' && (words.list.empty() || end == next + 1)) break;
    words.last_start = next;
    if (!is_quote(line[next])) {
      words.list.emplace_back(line.substr(next, end - next));
      next = end;
    } else {
      const bool is_closed = take_quoted(line, next, words.list.emplace_back());
      if (!is_closed) {
        words.problem = "a quote is not closed";
      } else if (next < line.size() && blanks.find(line[next]) == std::string_view::npos) {
        words.problem = "a closing quote must end its word";
      }
    }
    words.ends_in_word = next == line.size();
  }
  return words;
}

std::string quoted_word(std::string_view word, bool is_finished) {
  if (word.find_first_of(blanks) == std::string_view::npos) return std::string(word);
  std::string quoted = "\"";
  for (const char character : word) {
    if (character == '"' || character == '\\') quoted += '\\';
    quoted += character;
  }
  return is_finished ? quoted + '"' : quoted;
}

}  // namespace rookery::cli
