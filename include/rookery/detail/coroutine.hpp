#pragma once

// The coroutine type in which the recipes and the server's HTTP routes are written. It is not part of the supported
// API, and may change in any release. It is among the public headers because the recipes may include only those.
//
// g++ 12 miscompiles some co_await expressions without a warning, so that memory is freed twice. Follow these rules:
// - Name an aggregate or a lambda that owns memory before you pass it. Do not build it inside the co_await expression.
// - Do not put co_await inside braces or in an arm of `?:`. Await into a named local first.

#include <atomic>
#include <coroutine>
#include <exception>
#include <utility>

namespace rookery::detail {

/// A running coroutine that will return a T or throw. Await it at most once.
///
/// The coroutine starts inside the call that creates it, so one that has nothing to wait for has finished when that
/// call returns. There is no scheduler: the coroutine continues on whichever thread resumes it, and so does its caller.
///
/// Destroying this object destroys the coroutine and those that it is awaiting. Do that only when the coroutine has
/// finished, or when nothing will resume it any more.
template <class T>
class [[nodiscard]] Coroutine {
 public:
  struct promise_type;  // NOLINT(readability-identifier-naming): the language fixes this name.
  using Handle = std::coroutine_handle<promise_type>;

  struct promise_type {  // NOLINT(readability-identifier-naming): as above.
    struct ResumeCaller : std::suspend_always {
      std::coroutine_handle<> await_suspend(Handle finished) const noexcept {
        // If the caller is not waiting yet, it may destroy the frame at once, so the frame is not used after this.
        const State before = finished.promise().state.exchange(State::finished);
        if (before == State::awaited) return finished.promise().caller;
        return std::noop_coroutine();
      }
    };

    enum class State { running, awaited, finished };

    promise_type() = default;  // Without a constructor, the coroutine's arguments could initialise the members.

    Coroutine get_return_object() { return Coroutine(Handle::from_promise(*this)); }
    std::suspend_never initial_suspend() const { return {}; }
    ResumeCaller final_suspend() const noexcept { return {}; }
    void return_value(T result) { value = std::move(result); }
    void unhandled_exception() { exception = std::current_exception(); }

    /// Atomic because the coroutine may finish on one thread while its caller starts to await it on another.
    std::atomic<State> state = State::running;
    std::coroutine_handle<> caller;
    T value{};
    std::exception_ptr exception;
  };

  Coroutine(Coroutine&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  ~Coroutine() {
    if (handle_) handle_.destroy();
  }

  /// Whether the coroutine has finished. Code that is not a coroutine may poll this, and then call `await_resume`.
  bool await_ready() const { return handle_.promise().state == State::finished; }

  /// Returns false, which lets the caller continue, if the coroutine has finished since `await_ready`.
  bool await_suspend(std::coroutine_handle<> caller) {
    promise_type& promise = handle_.promise();
    promise.caller = caller;
    State expected = State::running;
    return promise.state.compare_exchange_strong(expected, State::awaited);
  }

  /// Returns the coroutine's value, or throws its exception.
  T await_resume() {
    if (handle_.promise().exception) std::rethrow_exception(handle_.promise().exception);
    return std::move(handle_.promise().value);
  }

 private:
  using State = typename promise_type::State;

  explicit Coroutine(Handle handle) : handle_(handle) {}

  Handle handle_;
};

}  // namespace rookery::detail
