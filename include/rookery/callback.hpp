#pragma once

// All asynchronous work in this library has the form `Ticket start(Callback<T>, Executor)`. `block_on`, below, turns
// such a function into a blocking call, and `async_adapt` in async.hpp turns it into an Asio operation.

#include <chrono>
#include <concepts>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "rookery/outcome.hpp"

namespace rookery {

using Millis = std::chrono::milliseconds;

/// A timeout that never expires.
inline constexpr Millis forever = Millis::max();

/// Like std::function<void(Arguments...)>, but move-only, so that it can hold what cannot be copied.
template <class... Arguments>
class Function {
 public:
  Function() = default;
  template <class Target>
    requires(!std::same_as<Target, Function> && std::invocable<Target&, Arguments...>)
  Function(Target target) : target_(std::make_unique<Holder<Target>>(std::move(target))) {}

  explicit operator bool() const { return target_ != nullptr; }
  void operator()(Arguments... arguments) const { target_->call(std::forward<Arguments>(arguments)...); }

 private:
  struct Callable {
    virtual ~Callable() = default;
    virtual void call(Arguments&&... arguments) = 0;
  };

  template <class Target>
  struct Holder final : Callable {
    explicit Holder(Target&& from) : target(std::move(from)) {}
    void call(Arguments&&... arguments) override { target(std::forward<Arguments>(arguments)...); }

    Target target;
  };

  std::unique_ptr<Callable> target_;
};

using Task = Function<>;

/// Receives the outcome of asynchronous work. A callback must not throw.
template <class T>
using Callback = Function<Outcome<T>>;

/// Decides where callbacks run. An executor must accept a task without blocking, and run it. It gets the tasks in the
/// order in which the replies and events arrived. An empty executor means the client's callback thread.
using Executor = std::function<void(Task)>;

/// An executor that runs a callback on the thread that completes the work. That is usually the I/O thread, but it can
/// be the caller's thread, inside the call that starts the work. Use it only for very short callbacks: they delay the
/// session's pings, and must not make blocking calls.
inline void run_inline(Task task) { task(); }

/// Work that a Ticket can stop.
class Cancellable {
 public:
  virtual ~Cancellable() = default;
  virtual void cancel() = 0;
};

/// A handle by which asynchronous work can be cancelled. It does not own the work, so destroying it does nothing.
class Ticket {
 public:
  Ticket() = default;
  explicit Ticket(std::weak_ptr<Cancellable> work) : work_(std::move(work)) {}

  /// Asks the work to end early. Its callback still runs exactly once, and reports how the work ended. Any thread may
  /// call this, even after the work has finished.
  void cancel() const {
    if (const auto work = work_.lock()) work->cancel();
  }

 private:
  std::weak_ptr<Cancellable> work_;
};

/// Throws std::logic_error if called on a client's I/O thread, where a blocking call would deadlock.
void check_may_block();

/// Calls `start(Callback<T>, Executor)`, and waits for the outcome. It does not use the callback thread, so a callback
/// on that thread may call it.
template <class T, class Start>
Outcome<T> block_on(Start&& start) {
  check_may_block();
  std::mutex mutex;
  std::condition_variable arrived;
  std::optional<Outcome<T>> result;
  Callback<T> keep = [&](Outcome<T> outcome) {
    const std::lock_guard lock(mutex);
    result.emplace(std::move(outcome));
    arrived.notify_one();
  };
  std::forward<Start>(start)(std::move(keep), Executor(run_inline));
  std::unique_lock lock(mutex);
  while (!result) arrived.wait(lock);
  return std::move(*result);
}

}  // namespace rookery
