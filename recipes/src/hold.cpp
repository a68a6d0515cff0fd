#include "hold.hpp"

namespace rookery::recipes {

LockState Hold::state() const {
  const Status status = client.status();
  const std::lock_guard lock(mutex_);
  if (ended_) return *ended_;
  if (status.generation != client.only_session() || status.state == State::expired || status.state == State::closed) {
    return LockState::lost;
  }
  // A server without a quorum cannot keep the session alive.
  return status.state == State::connected && !status.read_only ? LockState::held : LockState::may_be_lost;
}

Co<LockState> Hold::wait_for_change(Job& job, LockState known) {
  start_guard();
  const auto feed = std::make_shared<StatusFeed>(client.watch_status());
  {
    const std::lock_guard lock(mutex_);
    waiters_.push_back(feed);
  }
  Error error = Error::ok;
  LockState now = state();
  const auto is_unchanged = [&] { return now == known && now != LockState::lost && now != LockState::released; };
  while (is_unchanged() && error == Error::ok) {
    const auto news = co_await job.next(*feed);
    error = news.error;
    now = state();
  }
  const std::lock_guard lock(mutex_);
  waiters_.remove(feed);
  co_return {is_unchanged() ? error : Error::ok, now};
}

std::optional<Claim> Hold::release() {
  end(state() == LockState::lost ? LockState::lost : LockState::released);
  const std::lock_guard lock(mutex_);
  std::optional<Claim> claim = std::move(claim_);
  claim_.reset();
  return claim;
}

/// Only on demand, as it costs each hand-over two more requests.
void Hold::start_guard() {
  std::unique_lock lock(mutex_);
  if (ended_ || std::exchange(is_guarded_, true)) return;
  lock.unlock();
  const Ticket started = in_background(client, [self = shared_from_this()](Job& job) { return self->guard(job); });
  lock.lock();
  guard_ = started;
  const bool is_late = ended_.has_value();
  lock.unlock();
  if (is_late) started.cancel();
}

Co<Done> Hold::guard(Job& job) {
  const Watch watch = client.make_watch();
  while (true) {
    const auto node = co_await job.call(op::Get(path, watch));
    if (node.error == Error::no_node) end(LockState::lost);
    if (!node) co_return {node.error};
    const auto woken = co_await job.wait_for(watch);
    if (!woken) co_return woken;
  }
}

void Hold::end(LockState how) {
  std::unique_lock lock(mutex_);
  if (ended_) return;
  ended_ = how;
  const auto waiters = waiters_;
  const Ticket guard = guard_;
  lock.unlock();
  guard.cancel();
  for (const auto& feed : waiters) feed->cancel();
}

}  // namespace rookery::recipes
