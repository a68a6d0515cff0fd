#include "client/pipeline.hpp"

#include <algorithm>
#include <limits>

#include "base/check.hpp"

namespace rookery::client {
namespace {

/// Timeouts are found by scanning all calls, so a call needs no timer of its own. Scans are at least this far apart.
constexpr Millis expiry_check_interval{5};

}  // namespace

void Pipeline::enqueue(std::shared_ptr<Call> call) {
  next_expiry_check_ = std::min(next_expiry_check_, call->deadline);
  waiting_.push_back(std::move(call));
}

Call* Pipeline::front() {
  while (!waiting_.empty() && waiting_.front()->is_finished()) waiting_.pop_front();
  return waiting_.empty() ? nullptr : waiting_.front().get();
}

std::shared_ptr<Call> Pipeline::pop() {
  ROOKERY_CHECK(!waiting_.empty());
  std::shared_ptr<Call> call = std::move(waiting_.front());
  waiting_.pop_front();
  return call;
}

void Pipeline::send(std::string_view frame, SentRequest sent, Instant now) {
  const std::optional<std::int32_t> reserved = reserved_xid(frame);
  if (!reserved) last_xid_ = last_xid_ % std::numeric_limits<std::int32_t>::max() + 1;
  sent.xid = reserved.value_or(last_xid_);
  sent.sent_at = now;
  append_request(output_, frame, sent.xid);
  in_flight_.push_back(std::move(sent));
}

std::optional<SentRequest> Pipeline::match_reply(std::int32_t xid) {
  // Only the reply to a ping may overtake others.
  const auto first =
      xid == wire::xid::ping ? std::ranges::find(in_flight_, xid, &SentRequest::xid) : in_flight_.begin();
  if (first == in_flight_.end() || first->xid != xid) return std::nullopt;
  SentRequest sent = std::move(*first);
  if (first == in_flight_.begin()) {
    in_flight_.pop_front();
  } else {
    in_flight_.erase(first);
  }
  return sent;
}

void Pipeline::withdraw(Call& call, Error cause, Generation generation, Instant now) {
  call.abandon(cause, generation);
  next_expiry_check_ = std::min(next_expiry_check_, now + expiry_check_interval);
}

void Pipeline::expire_calls(Generation generation, Instant now) {
  if (now < next_expiry_check_) return;
  Instant earliest = never;
  const auto look_at = [&](Call& call) {
    if (call.deadline <= now) call.abandon(Error::operation_timeout, generation);
    if (!call.is_finished()) earliest = std::min(earliest, call.deadline);
  };
  for (const SentRequest& sent : in_flight_) {
    if (sent.call) look_at(*sent.call);
  }
  for (const auto& call : waiting_) look_at(*call);
  std::erase_if(waiting_, [](const auto& call) { return call->is_finished(); });
  next_expiry_check_ = std::max(earliest, now + expiry_check_interval);
}

void Pipeline::disconnect(Error cause, Generation generation) {
  bool lost_a_write = false;
  for (const SentRequest& sent : std::exchange(in_flight_, {})) {
    if (!sent.call) continue;
    lost_a_write = lost_a_write || sent.call->request.is_write;
    sent.call->abandon(cause, generation);
  }
  output_ = Buffer();
  // The lost write may not have taken effect. The calls pipelined behind it must not take effect without it.
  if (lost_a_write) abandon_waiting(cause, generation);
}

void Pipeline::abandon_waiting(Error cause, Generation generation) {
  for (const auto& call : std::exchange(waiting_, {})) call->abandon(cause, generation);
}

}  // namespace rookery::client
