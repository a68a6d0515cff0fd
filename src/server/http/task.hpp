#pragma once

#include <coroutine>
#include <exception>
#include <functional>
#include <optional>
#include <utility>

namespace rookery::http {

/// A coroutine that starts at once, so a request that has nothing to wait for is answered on the spot.
/// Destroying it abandons it, with all that it awaits.
template <class T>
class [[nodiscard]] Task {
 public:
  struct promise_type {  // NOLINT(readability-identifier-naming): the language fixes this name.
    struct HandBack : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> done) const noexcept {
        return done.promise().caller;
      }
    };

    Task get_return_object() { return Task(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_never initial_suspend() const { return {}; }
    HandBack final_suspend() const noexcept { return {}; }
    void return_value(T given) { value = std::move(given); }
    void unhandled_exception() { failure = std::current_exception(); }

    std::coroutine_handle<> caller = std::noop_coroutine();
    T value{};
    std::exception_ptr failure;
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  bool await_ready() const { return handle_.done(); }
  void await_suspend(std::coroutine_handle<> caller) { handle_.promise().caller = caller; }
  T await_resume() {
    if (handle_.promise().failure) std::rethrow_exception(handle_.promise().failure);
    return std::move(handle_.promise().value);
  }

 private:
  explicit Task(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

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
