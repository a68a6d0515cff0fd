#pragma once

#include <coroutine>
#include <functional>
#include <utility>

#include "rookery/detail/coroutine.hpp"

namespace rookery::http {

/// What a route or one of its steps returns. A request that has nothing to wait for is answered without suspending.
using rookery::detail::Coroutine;

/// Suspends a connection's current request until something happens that may let it continue. A wake-up does not say
/// what happened, so the request calls `sleep` in a loop and checks its own condition.
class Waiter {
 public:
  /// `request_resume` must arrange for `resume` to be called soon, but must not call it directly. If `has_room` returns
  /// false, it must arrange for that call once there may be room.
  Waiter(std::function<void()> request_resume, std::function<bool()> has_room)
      : request_resume_(std::move(request_resume)), has_room_(std::move(has_room)) {}

  bool has_room_for_large_reply() const { return has_room_(); }

  auto sleep() {
    struct Sleep : std::suspend_always {
      std::coroutine_handle<>* sleeper;
      void await_suspend(std::coroutine_handle<> handle) const { *sleeper = handle; }
    };
    return Sleep{{}, &sleeper_};
  }

  /// Like `sleep`, but the request is woken at once. It goes on when other work has had its turn.
  auto yield() {
    request_resume_();
    return sleep();
  }

  void wake() {
    if (sleeper_) request_resume_();
  }
  void resume() {
    if (sleeper_) std::exchange(sleeper_, {}).resume();
  }
  /// Call this before destroying a coroutine that may be sleeping.
  void forget() { sleeper_ = {}; }

 private:
  std::function<void()> request_resume_;
  std::function<bool()> has_room_;
  std::coroutine_handle<> sleeper_;
};

}  // namespace rookery::http
