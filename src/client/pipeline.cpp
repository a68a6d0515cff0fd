#include "client/pipeline.hpp"

#include <algorithm>
#include <limits>

namespace rookery::client {
namespace {

/// Timeouts are found by looking at every call, which costs the calls that are answered in time nothing.
/// This spaces the looks out.
constexpr Millis sweep_interval{5};

}  // namespace

void Pipeline::enqueue(std::shared_ptr<Call> call) {
  next_sweep_ = std::min(next_sweep_, call->deadline);
  waiting_.push_back(std::move(call));
}

Call* Pipeline::front() {
  while (!waiting_.empty() && waiting_.front()->is_finished()) waiting_.pop_front();
  return waiting_.empty() ? nullptr : waiting_.front().get();
}

std::shared_ptr<Call> Pipeline::pop() {
  std::shared_ptr<Call> call = std::move(waiting_.front());
  waiting_.pop_front();
  return call;
}

void Pipeline::send(std::string_view frame, Flight flight, Instant now) {
  if (flight.purpose == Purpose::ping) {
    flight.xid = wire::xid::ping;
  } else if (flight.purpose == Purpose::credentials || (flight.call && flight.call->request.is_auth)) {
    flight.xid = wire::xid::auth;
  } else {
    flight.xid = last_xid_ = last_xid_ % std::numeric_limits<std::int32_t>::max() + 1;
  }
  flight.sent = now;
  output_.append(frame);
  wire::store(output_.data() + output_.size() - frame.size() + wire::length_bytes, flight.xid);
  flights_.push_back(std::move(flight));
}

std::optional<Flight> Pipeline::land(std::int32_t xid) {
  if (flights_.empty() || flights_.front().xid != xid) return std::nullopt;
  Flight flight = std::move(flights_.front());
  flights_.pop_front();
  return flight;
}

void Pipeline::withdraw(Call& call, Error cause, Generation generation, Instant now) {
  call.abandon(cause, generation);
  next_sweep_ = std::min(next_sweep_, now + sweep_interval);
}

void Pipeline::sweep(Generation generation, Instant now) {
  if (now < next_sweep_) return;
  Instant earliest = never;
  const auto look_at = [&](Call& call) {
    if (call.deadline <= now) call.abandon(Error::operation_timeout, generation);
    if (!call.is_finished()) earliest = std::min(earliest, call.deadline);
  };
  for (const Flight& flight : flights_) {
    if (flight.call) look_at(*flight.call);
  }
  for (const auto& call : waiting_) look_at(*call);
  std::erase_if(waiting_, [](const auto& call) { return call->is_finished(); });
  next_sweep_ = std::max(earliest, now + sweep_interval);
}

void Pipeline::disconnect(Error cause, Generation generation) {
  bool lost_a_write = false;
  for (const Flight& flight : std::exchange(flights_, {})) {
    if (!flight.call) continue;
    lost_a_write = lost_a_write || flight.call->request.is_write;
    flight.call->abandon(cause, generation);
  }
  output_ = Buffer();
  // What was pipelined behind that write must not take effect without it.
  if (lost_a_write) abandon_waiting(cause, generation);
}

void Pipeline::abandon_waiting(Error cause, Generation generation) {
  for (const auto& call : std::exchange(waiting_, {})) call->abandon(cause, generation);
}

}  // namespace rookery::client
