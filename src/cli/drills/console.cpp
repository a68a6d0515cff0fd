#include "cli/drills/console.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/check.hpp"
#include "base/log.hpp"

namespace rookery::drills {
namespace {

constexpr std::size_t max_line_bytes = 4096;
/// The wait for input is limited, because a signal that is delivered to another thread does not interrupt it.
constexpr Millis longest_wait{100};

/// A sequence of steps and the position in it. The schedule is one track, and the typed line is another.
struct Track {
  std::vector<Step> steps;
  std::size_t next = 0;
  SteadyTime due;

  bool is_over() const { return next == steps.size(); }
};

class Console {
 public:
  Console(testing::Proxy& proxy, std::vector<Step> schedule) : proxy_(proxy), schedule_{std::move(schedule)} {}

  bool run(const std::atomic<bool>& interrupted) {
    while (!interrupted && !has_quit_) {
      if (typed_.is_over()) take_line();
      const bool has_advanced = advance(typed_) || advance(schedule_);
      if (!has_advanced) wait();
    }
    return !has_failed_;
  }

 private:
  /// Performs the track's next step if it is due, and returns whether it did.
  bool advance(Track& track) {
    if (track.is_over() || SteadyTime::clock::now() < track.due) return false;
    const Step& step = track.steps[track.next];
    ++track.next;
    if (step.verb == Verb::wait) track.due = SteadyTime::clock::now() + step.time;
    if (step.verb == Verb::repeat) track.next = 0;
    try {
      const std::string result = perform(step);
      const std::chrono::duration<double> at = SteadyTime::clock::now() - began_;
      fmt::print("{:8.3f}  {}{}\n", at.count(), printable(step.text), result);
      std::fflush(stdout);
    } catch (const Exception& error) {
      report_error(fmt::format("\"{}\" failed: {}", step.text, error.what()));
    }
    return true;
  }

  std::string perform(const Step& step) {
    switch (step.verb) {
      case Verb::cut:
        proxy_.cut(step.direction);
        break;
      case Verb::refuse:
        proxy_.refuse();
        break;
      case Verb::black_hole:
        proxy_.black_hole(step.direction);
        break;
      case Verb::delay:
        proxy_.delay(step.time, step.direction);
        break;
      case Verb::heal:
        proxy_.heal();
        break;
      case Verb::expire:
        return fmt::format(": {} ended", proxy_.expire_sessions());
      case Verb::status: {
        const testing::Proxy::Counts counts = proxy_.counts();
        return fmt::format(": {} open of {} accepted; bytes: {} to the server, {} to clients, {} held", counts.open,
                           counts.accepted, counts.bytes_to_server, counts.bytes_to_client, counts.bytes_held);
      }
      case Verb::help:
        return "\n" + script_help();
      case Verb::quit:
        has_quit_ = true;
        break;
      case Verb::wait:
      case Verb::repeat:
        break;
    }
    return {};
  }

  /// Parses buffered lines of input until one of them contains commands.
  void take_line() {
    for (std::size_t end = input_.find('\n'); end != std::string::npos && typed_.is_over(); end = input_.find('\n')) {
      const std::string line = input_.substr(0, end);
      input_.erase(0, end + 1);
      try {
        if (line.size() > max_line_bytes) throw Failure(fmt::format("a line is over {} bytes", max_line_bytes));
        std::vector<Step> steps = parse_script(line);
        if (!steps.empty() && steps.back().verb == Verb::repeat) throw Failure("\"repeat\" is only for a schedule");
        typed_ = {std::move(steps), 0, typed_.due};
      } catch (const Failure& failure) {
        report_error(failure.what());
      }
    }
  }

  /// Waits until input arrives or a step is due. The proxy keeps running at the end of the input, because it may be a
  /// background job.
  void wait() {
    Millis timeout = longest_wait;
    for (const Track* track : {&schedule_, &typed_}) {
      if (track->is_over()) continue;
      timeout = std::clamp(std::chrono::ceil<Millis>(track->due - SteadyTime::clock::now()), Millis(0), timeout);
    }
    pollfd input{.fd = has_input_ && typed_.is_over() ? STDIN_FILENO : -1, .events = POLLIN};
    if (poll(&input, 1, static_cast<int>(timeout.count())) <= 0) return;

    // Truncate an overlong line, but keep it over the limit so that `take_line` rejects it.
    input_.resize(std::min(input_.size(), max_line_bytes + 1));
    std::array<char, max_line_bytes> bytes{};
    const ssize_t size = read(STDIN_FILENO, bytes.data(), bytes.size());
    has_input_ = size > 0;
    input_ += has_input_ ? std::string_view(bytes.data(), size) : "\n";
  }

  void report_error(std::string_view problem) {
    has_failed_ = true;
    fmt::print(stderr, "rookery: {}\n", printable(problem));
  }

  testing::Proxy& proxy_;
  const SteadyTime began_ = SteadyTime::clock::now();
  Track schedule_;
  Track typed_;
  std::string input_;
  bool has_input_ = true;
  bool has_quit_ = false;
  bool has_failed_ = false;
};

}  // namespace

bool run_console(testing::Proxy& proxy, std::vector<Step> schedule, const std::atomic<bool>& interrupted) {
  return Console(proxy, std::move(schedule)).run(interrupted);
}

}  // namespace rookery::drills
