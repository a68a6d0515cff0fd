#pragma once

// The two coroutine types that the recipes are written in. They have no scheduler: a coroutine goes on wherever its
// reply arrives. Always await into a named local, and keep aggregates out of the expression: g++ 12 miscompiles others.

#include <coroutine>
#include <exception>
#include <utility>

#include "rookery/outcome.hpp"

namespace rookery::recipes {

/// Starts when it is awaited, and gives an Outcome<T>.
template <class T>
class [[nodiscard]] Co {
 public:
  struct promise_type {
    struct ResumeCaller : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> ended) noexcept {
        return ended.promise().caller;
      }
    };

    Co get_return_object() { return Co(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    ResumeCaller final_suspend() noexcept { return {}; }
    void return_value(Outcome<T> result) { outcome = std::move(result); }
    void unhandled_exception() { std::terminate(); }

    promise_type() = default;  // Or the coroutine's arguments would initialise the members.
    Outcome<T> outcome;
    std::coroutine_handle<> caller;
  };

  Co(Co&& other) noexcept : frame_(std::exchange(other.frame_, {})) {}
  ~Co() {
    if (frame_) frame_.destroy();
  }

  bool await_ready() const { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) {
    frame_.promise().caller = caller;
    return frame_;
  }
  Outcome<T> await_resume() { return std::move(frame_.promise().outcome); }

 private:
  explicit Co(std::coroutine_handle<promise_type> frame) : frame_(frame) {}

  std::coroutine_handle<promise_type> frame_;
};

/// Starts at once, and frees itself.
struct Detached {
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

}  // namespace rookery::recipes
