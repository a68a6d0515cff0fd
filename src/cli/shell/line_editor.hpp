#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/completion.hpp"

struct editline;
struct history;

namespace rookery::cli {

/// Reads lines from the terminal, with libedit's keys, a history, and completion on Tab.
class LineEditor {
 public:
  using Completer = std::function<Completions(const std::vector<std::string>& words)>;

  /// An empty `history_file` is none.
  LineEditor(std::string history_file, Completer completer);
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;
  ~LineEditor();

  /// Without its line end. Ctrl-C gives an empty line, and the end of the input gives none.
  std::optional<std::string> read(const std::string& prompt);
  void remember(const std::string& line);

 private:
  static LineEditor& owner_of(editline* editor);
  unsigned char complete_word();

  std::string history_file_;
  Completer completer_;
  std::string prompt_;
  editline* editor_ = nullptr;
  struct history* history_;
};

}  // namespace rookery::cli
