#pragma once

#include <algorithm>
#include <functional>
#include <tuple>
#include <vector>

#include "base/log.hpp"
#include "simulation/dice.hpp"

namespace rookery::test {

/// The simulation's true time, and the queue of the actions that are scheduled. Actions that are due at the same
/// instant run in the order in which they were added.
class Timeline {
 public:
  using Action = std::function<void()>;

  Instant now() const { return now_; }
  void at(Instant time, Action action) {
    events_.push_back({std::max(time, now_), ++added_, std::move(action)});
    std::ranges::push_heap(events_, is_later);
  }
  void after(Duration time, Action action) { at(now_ + time, std::move(action)); }

  /// Runs the next action. If no action is due by `end`, it moves the time to `end` and returns false.
  bool step(Instant end) {
    if (events_.empty() || events_.front().time > end) {
      now_ = end;
      return false;
    }
    std::ranges::pop_heap(events_, is_later);
    const Event event = std::move(events_.back());
    events_.pop_back();
    now_ = event.time;
    event.action();
    return true;
  }

  /// Runs every action that is due within `time`.
  void run_for(Duration time) {
    for (const Instant end = now_ + time; step(end);) {
    }
  }

  /// Adds a line with the true time to the members' log, for whoever replays a seed.
  template <class... Arguments>
  void note(fmt::format_string<const Arguments&...> format, const Arguments&... arguments) const {
    log::info("[{:.4f} s] {}", std::chrono::duration<double>(now_.time_since_epoch()).count(),
              fmt::vformat(format, fmt::make_format_args(arguments...)));
  }

 private:
  struct Event {
    Instant time;
    std::uint64_t number;
    Action action;
  };
  static constexpr auto is_later = [](const Event& one, const Event& other) {
    return std::tie(one.time, one.number) > std::tie(other.time, other.number);
  };

  Instant now_;
  std::uint64_t added_ = 0;
  std::vector<Event> events_;
};

}  // namespace rookery::test
