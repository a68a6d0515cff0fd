#include "rookery/recipes/lock.hpp"

#include "hold.hpp"

namespace rookery::recipes {
namespace {

/// For an empty handle, which has no callback thread.
template <class T>
Start<T> at_once(Outcome<T> outcome) {
  return [outcome](Callback<T> callback, const Executor& executor) {
    (executor ? executor : run_inline)([outcome, callback = std::move(callback)] { callback(outcome); });
    return Ticket();
  };
}

Co<Done> remove_node(Job& job, Hold& hold) {
  std::optional<Claim> claim = hold.release();
  if (!claim) co_return {};
  const auto removed = co_await claim->remove(job);
  co_return removed;
}

}  // namespace

std::string_view name_of(LockState state) {
  switch (state) {
    case LockState::held:
      return "held";
    case LockState::may_be_lost:
      return "may be lost";
    case LockState::lost:
      return "lost";
    case LockState::released:
      return "released";
  }
  return "unknown";
}

Lock& Lock::operator=(Lock&& other) noexcept {
  Lock old(std::move(other));
  std::swap(hold_, old.hold_);
  return *this;
}

Lock::~Lock() {
  if (hold_) hold_->release();
}

LockState Lock::state() const { return hold_ ? hold_->state() : LockState::released; }

Zxid Lock::token() const { return hold_ ? hold_->token : Zxid{}; }

std::string Lock::path() const { return hold_ ? hold_->path : std::string(); }

Start<LockState> Lock::changing(LockState known, Millis timeout) const {
  if (!hold_) return at_once<LockState>({.payload = LockState::released});
  return plan<LockState>(hold_->client, timeout,
                         [hold = hold_, known](Job& job) { return hold->wait_for_change(job, known); });
}

Start<Done> Lock::releasing(Millis timeout) const {
  if (!hold_) return at_once<Done>({});
  return plan<Done>(hold_->client, timeout, [hold = hold_](Job& job) { return remove_node(job, *hold); });
}

}  // namespace rookery::recipes
