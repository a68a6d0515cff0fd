#include "member/turn_timer.hpp"

#include "base/utf8.hpp"

namespace rookery::member {
namespace {

constexpr Millis slow_turn{50};

std::string_view name_of(wire::OpCode op) {
  switch (op) {
#define ROOKERY_OPERATION(kind, name, ...) \
  case wire::OpCode::name:                 \
    return #name;
#include "wire/operations.def"
    default:
      return "a request";
  }
}

}  // namespace

void TurnTimer::end_turn(Durations& turns) {
  turns.add(turn_time_);
  if (turn_time_ >= slow_turn && lines_.allows(last_)) {
    const std::string cause = longest_step_name_.empty()
                                  ? "in many short steps"
                                  : fmt::format("{} ms of it for {}", longest_step_ / Millis(1), longest_step_name_);
    log::warning("a turn took {} ms, {}", turn_time_ / Millis(1), cause);
  }
  turn_time_ = {};
  longest_step_ = shortest_named_step;
  longest_step_name_.clear();
}

std::string describe_request(wire::OpCode op, std::string_view path, SessionId session, std::string_view address) {
  constexpr std::size_t most_shown_bytes = 200;
  const std::string node = path.empty() ? "" : " of " + in_quotes(path.substr(0, most_shown_bytes));
  return fmt::format("{}{} from {}, session {:#x}", name_of(op), node, address, static_cast<std::uint64_t>(session));
}

}  // namespace rookery::member
