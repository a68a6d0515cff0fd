#include "cli/shell/line_editor.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <histedit.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "cli/interrupt.hpp"
#include "cli/output.hpp"
#include "cli/shell/words.hpp"

namespace rookery::cli {
namespace {

constexpr int remembered_lines = 1'000;

/// Returns the longest prefix that all the candidates share, without splitting a UTF-8 character.
std::string common_start(const std::vector<Candidate>& candidates) {
  const std::string& first = candidates.front().word;
  auto end = first.end();
  for (const Candidate& other : candidates) end = std::min(end, std::ranges::mismatch(first, other.word).in1);
  while (end != first.begin() && end != first.end() && (*end & 0xc0) == 0x80) --end;
  return {first.begin(), end};
}

}  // namespace

LineEditor::LineEditor(std::string history_file, Completer completer)
    : history_file_(std::move(history_file)), completer_(std::move(completer)), history_(history_init()) {
  std::setlocale(LC_CTYPE, "");
  HistEvent event;
  ::history(history_, &event, H_SETSIZE, remembered_lines);
  ::history(history_, &event, H_SETUNIQUE, 1);
  if (!history_file_.empty()) {
    // Only the owner may read the file, because its lines may contain the data of nodes.
    close(open(history_file_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600));
    // Saving overwrites the file and changes its mode. That must not happen to /dev/null or to another program's file.
    std::error_code ignored;
    const bool is_ours = std::filesystem::is_regular_file(history_file_, ignored) &&
                         (std::filesystem::is_empty(history_file_, ignored) ||
                          ::history(history_, &event, H_LOAD, history_file_.c_str()) >= 0);
    if (!is_ours) {
      print_error(history_file_ + " cannot be used as a history file, so none is kept");
      history_file_.clear();
    }
  }

  // If stdout is redirected, the prompt goes to stderr so that it does not end up in the output.
  editor_ = el_init("rookery", stdin, isatty(STDOUT_FILENO) == 1 ? stdout : stderr, stderr);
  el_set(editor_, EL_CLIENTDATA, this);
  el_set(editor_, EL_EDITOR, "emacs");
  el_set(editor_, EL_SIGNAL, 1);
  el_set(editor_, EL_HIST, ::history, history_);
  el_set(editor_, EL_PROMPT, +[](EditLine* editor) { return owner_of(editor).prompt_.data(); });
  el_set(
      editor_, EL_ADDFN, "complete", "Complete a word",
      +[](EditLine* editor, int /*key*/) { return owner_of(editor).complete_word(); });
  el_set(editor_, EL_BIND, "^I", "complete", nullptr);
  el_set(editor_, EL_BIND, "^R", "em-inc-search-prev", nullptr);
  el_set(editor_, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
  el_source(editor_, nullptr);
}

LineEditor::~LineEditor() {
  el_end(editor_);
  history_end(history_);
}

LineEditor& LineEditor::owner_of(EditLine* editor) {
  void* owner = nullptr;
  el_get(editor, EL_CLIENTDATA, &owner);
  return *static_cast<LineEditor*>(owner);
}

std::optional<std::string> LineEditor::read(const std::string& prompt) {
  prompt_ = prompt;
  was_interrupted = false;
  int count = 0;
  const char* typed = el_gets(editor_, &count);
  if (typed == nullptr) {
    fmt::print(stderr, "\n");
    return count < 0 && errno == EINTR ? std::optional<std::string>("") : std::nullopt;
  }
  std::string line = typed;
  if (line.ends_with('\n')) line.pop_back();
  return line;
}

void LineEditor::remember(const std::string& line) {
  HistEvent event;
  ::history(history_, &event, H_ENTER, line.c_str());
  if (!history_file_.empty()) ::history(history_, &event, H_SAVE, history_file_.c_str());
}

unsigned char LineEditor::complete_word() {
  const LineInfo* info = el_line(editor_);
  const std::string line(info->buffer, info->cursor);
  Words words = split_words(line);
  if (!words.ends_in_word) {
    words.list.emplace_back();
    words.last_start = line.size();
  }
  const std::vector<Candidate> candidates = completer_(words.list).candidates;
  if (candidates.empty()) return CC_ERROR;

  const std::string start = common_start(candidates);
  if (candidates.size() > 1 && start.size() <= words.list.back().size()) {
    std::string all;
    for (const Candidate& candidate : candidates) all += for_terminal(candidate.word) + "  ";
    fmt::print(stderr, "\n{}\n", wrapped(all));
    return CC_REDISPLAY;
  }
  const bool is_finished = candidates.size() == 1 && !start.ends_with('/');
  el_deletestr(editor_, static_cast<int>(std::mbstowcs(nullptr, &line[words.last_start], 0)));
  el_insertstr(editor_, (quoted_word(start, is_finished) + (is_finished ? " " : "")).c_str());
  return CC_REFRESH;
}

}  // namespace rookery::cli
