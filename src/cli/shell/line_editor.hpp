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

  /// If `history_file` is empty, the history is not saved.
  LineEditor(std::string history_file, Completer completer);
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;
  ~LineEditor();

  /// Returns the next line without its newline. Returns an empty line after Ctrl-C, and nullopt at the end of the
  /// input.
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
