#include "cli/progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <memory>

#include "base/log.hpp"
#include "base/time.hpp"

namespace rookery::cli {
namespace {

/// The path of the unfinished file. It is in static memory so that the signal handler can read it safely.
std::array<char, PATH_MAX>& draft_name() {
  static constinit std::array<char, PATH_MAX> name{};
  return name;
}

void discard_draft(int signal) {
  ::unlink(draft_name().data());
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

bool has_terminal() { return ::isatty(STDERR_FILENO) == 1; }

void clear_line() {
  if (has_terminal()) static_cast<void>(std::fputs("\r\x1b[K", stderr));
}

class Line {
 public:
  Line() = default;
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;
  ~Line() { clear_line(); }

  void show(std::string_view step, std::uint64_t done, std::uint64_t total) {
    const SteadyTime now = SteadyTime::clock::now();
    if (now < due_) return;
    due_ = now + Millis(100);
    clear_line();
    fmt::print(stderr, "{}: {}", step,
               total > 0 ? fmt::format("{}%", 100 * done / total) : fmt::format("{} MiB", done >> 20));
  }

 private:
  SteadyTime due_;
};

}  // namespace

offline::Progress progress_line() {
  if (!has_terminal()) return offline::no_progress;
  return [line = std::make_shared<Line>()](auto... arguments) { line->show(arguments...); };
}

void print_line(const std::string& line) {
  clear_line();
  fmt::print("{}\n", printable(line));
  static_cast<void>(std::fflush(stdout));
}

void discard_on_signal(const offline::NewFile& file) {
  file.draft().copy(draft_name().data(), draft_name().size() - 1);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // A signal that was ignored stays ignored, as SIGHUP is under nohup.
    if (std::signal(signal, discard_draft) == SIG_IGN) static_cast<void>(std::signal(signal, SIG_IGN));
  }
}

}  // namespace rookery::cli
