#include "rookery/recipes/lock.hpp"

#include "lock_impl.hpp"

namespace rookery::recipes {
namespace {

/// Completes at once with `outcome`. An empty Lock needs this, because it has no client and so no callback thread.
template <class T>
Start<T> at_once(Outcome<T> outcome) {
  return [outcome](Callback<T> callback, const Executor& executor) {
    (executor ? executor : run_inline)([outcome, callback = std::move(callback)] { callback(outcome); });
    return Ticket();
  };
}

Co<Done> remove_node(Job& job, LockImpl& impl) {
  std::optional<ProtectedNode> own = impl.release();
  if (!own) co_return {};
  const auto removed = co_await own->remove(job);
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
  std::swap(impl_, old.impl_);
  return *this;
}

Lock::~Lock() {
  if (impl_) impl_->release();
}

LockState Lock::state() const { return impl_ ? impl_->state() : LockState::released; }

Zxid Lock::token() const { return impl_ ? impl_->token : Zxid{}; }

std::string Lock::path() const { return impl_ ? impl_->path : std::string(); }

Start<LockState> Lock::changing(LockState known, Millis timeout) const {
  if (!impl_) return at_once<LockState>({.payload = LockState::released});
  return make_start<LockState>(impl_->client, timeout,
                               [impl = impl_, known](Job& job) { return impl->wait_for_change(job, known); });
}

Start<Done> Lock::releasing(Millis timeout) const {
  if (!impl_) return at_once<Done>({});
  return make_start<Done>(impl_->client, timeout, [impl = impl_](Job& job) { return remove_node(job, *impl); });
}

}  // namespace rookery::recipes
