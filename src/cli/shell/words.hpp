#pragma once

// The shell's lines, which read as in zkCli: blanks separate words, and a quote counts only at the start of one, so
// that {"a":1} is a word as it stands. Within double quotes, \" and \\ stand for their second character. A # begins a
// comment if it is the line's first character, or a word of its own.

#include <string>
#include <string_view>
#include <vector>

namespace rookery::cli {

struct Words {
  std::vector<std::string> list;
  std::size_t last_start = 0;  ///< In the line.
  bool ends_in_word = false;   ///< What is typed next would be part of the last.
  std::string problem;         ///< Empty if the line is well formed.
};

Words split_words(std::string_view line);

/// So that it reads as one word. An unfinished one gets no closing quote.
std::string quoted_word(std::string_view word, bool is_finished);

}  // namespace rookery::cli
