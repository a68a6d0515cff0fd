#pragma once

// Splits the shell's lines into words, as zkCli does. Whitespace separates words. A quote is special only at the start
// of a word, so {"a":1} is one word and keeps its quotes. Inside double quotes, \" stands for a quote and \\ for a
// backslash. A # starts a comment if it begins the line's first word or is a word by itself.

#include <string>
#include <string_view>
#include <vector>

namespace rookery::cli {

struct Words {
  std::vector<std::string> list;
  std::size_t last_start = 0;  ///< The offset of the last word in the line.
  bool ends_in_word = false;   ///< Whether the next character typed would extend the last word.
  std::string problem;         ///< The syntax error, or an empty string if there is none.
};

Words split_words(std::string_view line);

/// Quotes `word` if it contains whitespace. If `is_finished` is false, the closing quote is left off so that the user
/// can keep typing.
std::string quoted_word(std::string_view word, bool is_finished);

}  // namespace rookery::cli
