#pragma once

#include <coroutine>
#include <functional>
#include <utility>

#include "rookery/detail/coroutine.hpp"

namespace rookery::http {

/// What a route or one of its steps returns. A request that has nothing to wait for is answered without suspending.
template <class T>
using Task = rookery::detail::Coroutine<T>;

/// Where a connection's request waits, in a loop, for whatever it lacks.
class Waiter {
 public:
  /// `request_resume` must have `resume` called soon, and not from inside itself.
  explicit Waiter(std::function<void()> request_resume) : request_resume_(std::move(request_resume)) {}

  auto sleep() {
    struct Sleep : std::suspend_always {
      std::coroutine_handle<>* sleeper;
      void await_suspend(std::coroutine_handle<> handle) const { *sleeper = handle; }
    };
    return Sleep{{}, &sleeper_};
  }

  void wake() {
    if (sleeper_) request_resume_();
  }
  void resume() {
    if (sleeper_) std::exchange(sleeper_, {}).resume();
  }
  /// Before the sleeper is destroyed.
  void forget() { sleeper_ = {}; }

 private:
  std::function<void()> request_resume_;
  std::coroutine_handle<> sleeper_;
};

}  // namespace rookery::http
