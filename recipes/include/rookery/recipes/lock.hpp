#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "rookery/operations.hpp"
#include "rookery/recipes/start.hpp"

namespace rookery::recipes {

enum class LockState {
  held,         ///< The session is certain to be alive.
  may_be_lost,  ///< The client is cut off. Stop: a twelfth of the session timeout later, another may hold it.
  lost,         ///< Final. The session has ended, or the node was deleted.
  released,     ///< Final. Also the state of an empty handle.
};

std::string_view name_of(LockState state);

class LockImpl;

/// A lock, a lease or a leadership that was granted. It belongs to this move-only handle, not to a thread, and is
/// released when the handle is destroyed, without waiting. It does not keep its client open.
class Lock {
 public:
  Lock() = default;
  explicit Lock(std::shared_ptr<LockImpl> impl) : impl_(std::move(impl)) {}
  Lock(Lock&& other) noexcept = default;
  Lock& operator=(Lock&& other) noexcept;
  ~Lock();

  /// Looks at the clock too, so it never says `held` once the session could have expired. It asks no server.
  LockState state() const;
  bool is_held() const { return state() == LockState::held; }

  /// The fencing token: the node's czxid, which is above that of every earlier holder that this one excludes.
  /// Send it with each write, and let the resource refuse any below the highest that it has seen.
  Zxid token() const;
  /// The holder's node.
  std::string path() const;
  /// As a part of a multi, fails it with `no_node` unless the server still has this lock.
  op::Check check() const { return op::Check(path()); }

  /// Waits until the state is final or other than `known`, and gives it. From the first such wait on, the lock also
  /// watches its own node, and is `lost` if somebody deletes that.
  Outcome<LockState> wait_for_change(LockState known = LockState::held, Millis timeout = forever) const {
    return block_on<LockState>(changing(known, timeout));
  }
  Ticket submit_wait_for_change(LockState known, Callback<LockState> callback, Executor executor = {},
                                Millis timeout = forever) const {
    return changing(known, timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_wait_for_change(LockState known, Millis timeout, Token&& completion) const {
    return async_adapt<LockState>(changing(known, timeout), std::forward<Token>(completion));
  }

  /// Gives the lock up at once, and waits until its node is gone. `session_expired`, `closed` and `no_node` say that
  /// it had ended by then. After a timeout or a cancellation the removal goes on. A second release does nothing.
  Outcome<Done> release(Millis timeout = forever) const { return block_on<Done>(releasing(timeout)); }
  Ticket submit_release(Callback<Done> callback, Executor executor = {}, Millis timeout = forever) const {
    return releasing(timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_release(Millis timeout, Token&& completion) const {
    return async_adapt<Done>(releasing(timeout), std::forward<Token>(completion));
  }

 private:
  Start<LockState> changing(LockState known, Millis timeout) const;
  Start<Done> releasing(Millis timeout) const;

  std::shared_ptr<LockImpl> impl_;
};

}  // namespace rookery::recipes
