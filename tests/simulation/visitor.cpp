#include "simulation/visitor.hpp"

namespace rookery::test {

using namespace std::chrono_literals;

void Visitor::step() {
  if (!node_.is_awake()) return;
  const Duration waited = timeline_.now() - last_sent_;
  for (; !wire_.inbox.empty(); wire_.inbox.pop_front()) {
    if (wire_.inbox.front().error == Error::ok) ++writes;
    awaits_reply_ = false;
  }
  const bool is_waiting = awaits_reply_ || !wire_.is_attached();
  if (wire_.is_open() ? is_waiting && waited > timeout_ * 2 / 3 : waited > 100ms) {
    wire_.session = {};
    wire_.dial(node_);
    wire_.send_handshake(timeout_);
    awaits_reply_ = false;
    ++dials;
    note_sent();
  } else if (!is_waiting && waited >= pace_) {
    wire_.post(request::set_data("/", value_));
    awaits_reply_ = true;
    note_sent();
  }
}

void Visitor::note_sent() {
  last_sent_ = timeline_.now();
  node_.request_turn();
}

}  // namespace rookery::test
