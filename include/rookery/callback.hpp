#pragma once

// The one shape that all asynchronous work has here: `Ticket start(Callback<T>, Executor)`. `block_on`, below, turns
// any such function into a blocking call, and `async_adapt` in async.hpp turns it into an Asio operation.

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

/// As a timeout: none.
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

/// Must not throw.
template <class T>
using Callback = Function<Outcome<T>>;

/// Where a callback runs: something that takes a task without blocking, and runs it. Tasks are handed over in the
/// order of the wire. An empty executor stands for the client's callback thread.
using Executor = std::function<void(Task)>;

/// Runs a callback on whichever thread completes it, mostly the I/O thread, and possibly inside the call that starts
/// it. Only for callbacks that take next to no time: they hold up the pings, and cannot make blocking calls.
inline void run_inline(Task task) { task(); }

/// Work that a Ticket can stop.
class Cancellable {
 public:
  virtual ~Cancellable() = default;
  virtual void cancel() = 0;
};

/// Refers to work under way. Dropping a ticket does nothing.
class Ticket {
 public:
  Ticket() = default;
  explicit Ticket(std::weak_ptr<Cancellable> work) : work_(std::move(work)) {}

  /// Asks the work to end early. Its callback still runs once, and says how it ended. Safe from any thread, any time.
  void cancel() const {
    if (const auto work = work_.lock()) work->cancel();
  }

 private:
  std::weak_ptr<Cancellable> work_;
};

/// Throws std::logic_error on a client's I/O thread, where waiting would never end.
void check_may_block();

/// Calls `start(Callback<T>, Executor)` and waits. It does not need the callback thread, so callbacks may use it.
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
