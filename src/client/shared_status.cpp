#include "client/shared_status.hpp"

#include "base/clock.hpp"

namespace rookery {

std::string_view name_of(State state) {
  switch (state) {
    case State::connecting:
      return "connecting";
    case State::connected:
      return "connected";
    case State::suspended:
      return "suspended";
    case State::expired:
      return "expired";
    case State::closed:
      return "closed";
  }
  return "unknown";
}

namespace client {
namespace {

/// Holds up to 1,024 unread statuses. When it is full, a new status replaces the newest one.
class StatusMailbox final : public Mailbox<Status> {
 public:
  using Mailbox::Mailbox;

 private:
  bool admit(std::deque<Item>& queued, Item& item) override {
    constexpr std::size_t max_unread = 1024;
    if (queued.size() < max_unread) return true;
    queued.back() = std::move(item);
    return false;
  }
};

Outcome<Status> outcome_of(const Status& status) { return {.payload = status, .generation = status.generation}; }

}  // namespace

Status SharedStatus::status(Instant now) const {
  const std::lock_guard lock(mutex_);
  Status status = status_;
  if (const Instant until = connected_until; status.state == State::connected && now >= until) {
    status.state = State::suspended;
    status.since = on_steady_clock(until);
    ++status.changes;
  }
  return status;
}

std::shared_ptr<Mailbox<Status>> SharedStatus::subscribe(std::shared_ptr<Loop> loop) {
  auto mailbox = std::make_shared<StatusMailbox>(std::move(loop));
  const std::lock_guard lock(mutex_);
  mailbox->push(outcome_of(status_));
  subscribers_.add(mailbox);
  return mailbox;
}

void SharedStatus::publish(const Status& status, Instant since) {
  std::unique_lock lock(mutex_);
  const bool is_new_state = status_.changes != status.changes;
  status_ = status;
  status_.since = on_steady_clock(since);
  if (!is_new_state) return;
  const Outcome<Status> change = outcome_of(status_);
  const auto subscribers = subscribers_.alive();
  lock.unlock();
  for (const auto& subscriber : subscribers) subscriber->push(change);
}

}  // namespace client
}  // namespace rookery
