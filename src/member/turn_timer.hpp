#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "base/log.hpp"
#include "member/host.hpp"
#include "member/totals.hpp"
#include "wire/records.hpp"

namespace rookery::member {

/// Each part of a turn stops after about this long, and goes on in the next turn. A write passes through about three
/// turns, so this decides how long a quiet client waits beside a flood.
inline constexpr std::chrono::microseconds slice_time{500};

/// Times the core thread's work, one step after another. A turn's time includes the input that the member has handled
/// since the turn before.
class TurnTimer {
 public:
  explicit TurnTimer(Host& host) : host_(host) {}

  /// Must be called whenever the member gets control.
  void start(Instant now) { last_ = now; }
  /// Ends a step, and returns the time. `describe` says what the step was, and is called only if that may be logged.
  template <class Describe>
  Instant lap(const Describe& describe) {
    const Instant now = host_.now().steady;
    const Instant::duration time = now - last_;
    last_ = now;
    turn_time_ += time;
    if (time > longest_step_) [[unlikely]] {
      longest_step_ = time;
      longest_step_name_ = describe();
    }
    return now;
  }
  Instant lap(const char* description) {
    return lap([description] { return description; });
  }
  /// When the last step ended.
  Instant last() const { return last_; }

  /// Adds the turn to `turns`, and logs it if it was slow.
  void end_turn(Durations& turns);

 private:
  static constexpr Millis shortest_named_step{2};

  Host& host_;
  Instant last_;
  Instant::duration turn_time_{};
  Instant::duration longest_step_ = shortest_named_step;
  std::string longest_step_name_;
  LogLimit lines_;
};

/// Names a request and its client for the log. `path` may be empty.
std::string describe_request(wire::OpCode op, std::string_view path, SessionId session, std::string_view address);

}  // namespace rookery::member
