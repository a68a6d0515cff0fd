#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "rookery/operations.hpp"
#include "rookery/recipes/start.hpp"

namespace rookery::recipes {

enum class LockState {
  held,  ///< The session is certain to be alive.
  /// The client is disconnected. Stop using the resource: another client may get the lock as soon as a twelfth of the
  /// session timeout later.
  may_be_lost,
  lost,      ///< Final. The session has ended, or the node was deleted.
  released,  ///< Final. Also the state of an empty handle.
};

std::string_view name_of(LockState state);

class LockImpl;

/// A granted lock, semaphore lease or leadership. It belongs to this move-only handle, not to a thread, and any thread
/// may call its const functions. The destructor releases the lock without waiting for the server. A Lock does not keep
/// its client open.
class Lock {
 public:
  Lock() = default;
  explicit Lock(std::shared_ptr<LockImpl> impl) : impl_(std::move(impl)) {}
  Lock(Lock&& other) noexcept = default;
  Lock& operator=(Lock&& other) noexcept;
  ~Lock();

  /// Returns the state without asking a server. It checks the clock, so it never returns `held` once the session could
  /// have expired.
  LockState state() const;
  bool is_held() const { return state() == LockState::held; }

  /// The fencing token, which is the czxid of the lock's node. It is higher than the token of every earlier holder that
  /// this one excludes. Send it with each write, and have the resource refuse a token below the highest that it has
  /// seen.
  Zxid token() const;
  /// The path of the lock's node. Empty for an empty handle.
  std::string path() const;
  /// Returns a part for a multi. It fails the multi with `no_node` unless the lock's node still exists.
  op::Check check() const { return op::Check(path()); }

  /// Waits until the state differs from `known` or is final, and returns it. After the first such call, the lock also
  /// watches its own node, and becomes `lost` if someone deletes that node.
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

  /// Gives up the lock at once, and waits until its node is deleted. `session_expired`, `closed` and `no_node` mean
  /// that the lock was already lost. After a timeout or a cancellation, the deletion continues in the background. A
  /// second release does nothing.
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
