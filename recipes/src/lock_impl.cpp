#include "lock_impl.hpp"

namespace rookery::recipes {

LockState LockImpl::state() const {
  const Status status = client.status();
  const std::lock_guard lock(mutex_);
  if (ended_) return *ended_;
  if (status.generation != client.only_session() || status.state == State::expired || status.state == State::closed) {
    return LockState::lost;
  }
  // A server without a quorum cannot keep the session alive.
  return status.state == State::connected && !status.read_only ? LockState::held : LockState::may_be_lost;
}

Co<LockState> LockImpl::wait_for_change(Job& job, LockState known) {
  start_node_watch();
  const auto feed = std::make_shared<StatusFeed>(client.watch_status());
  {
    const std::lock_guard lock(mutex_);
    waiters_.push_back(feed);
  }
  Error error = Error::ok;
  LockState now = state();
  const auto is_unchanged = [&] { return now == known && now != LockState::lost && now != LockState::released; };
  while (is_unchanged() && error == Error::ok) {
    const auto change = co_await job.next(*feed);
    error = change.error;
    now = state();
  }
  const std::lock_guard lock(mutex_);
  waiters_.remove(feed);
  co_return {is_unchanged() ? error : Error::ok, now};
}

std::optional<ProtectedNode> LockImpl::release() {
  end(state() == LockState::lost ? LockState::lost : LockState::released);
  const std::lock_guard lock(mutex_);
  std::optional<ProtectedNode> own = std::move(node_);
  node_.reset();
  return own;
}

/// Starts to watch the lock's own node, in case someone deletes it. This is done only once somebody waits for a change,
/// because it adds two requests to each hand-over of the lock.
void LockImpl::start_node_watch() {
  std::unique_lock lock(mutex_);
  if (ended_ || is_node_watched_) return;
  is_node_watched_ = true;
  lock.unlock();
  const Ticket started = in_background(client, [self = shared_from_this()](Job& job) { return self->watch_node(job); });
  lock.lock();
  node_watch_ = started;
  const bool is_late = ended_.has_value();
  lock.unlock();
  if (is_late) started.cancel();
}

Co<Done> LockImpl::watch_node(Job& job) {
  const Watch watch = client.make_watch();
  while (true) {
    const auto node = co_await job.call(op::Get(path, watch));
    if (node.error == Error::no_node) end(LockState::lost);
    if (!node) co_return {node.error};
    const auto woken = co_await job.wait_for(watch);
    if (!woken) co_return woken;
  }
}

void LockImpl::end(LockState how) {
  std::unique_lock lock(mutex_);
  if (ended_) return;
  ended_ = how;
  const auto waiters = waiters_;
  const Ticket node_watch = node_watch_;
  lock.unlock();
  node_watch.cancel();
  for (const auto& feed : waiters) feed->cancel();
}

}  // namespace rookery::recipes
