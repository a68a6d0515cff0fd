#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "rookery/client.hpp"
#include "rookery/recipes/start.hpp"

namespace rookery::recipes::cache {

/// Lets callers wait until a cache is ready, and gives them the value with which it became ready. The signal can be set
/// and reset any number of times. Any thread may call its functions.
template <class T>
class ReadySignal {
 public:
  /// Releases the current and future waiters with `outcome`. `session_changes` is the `Status::changes` at which
  /// `outcome` was up to date. A waiter that began at a higher count keeps waiting.
  void set(const Outcome<T>& outcome, std::uint64_t session_changes = UINT64_MAX) const {
    std::vector<Ticket> timers;
    std::unique_lock lock(state_->mutex);
    const std::optional<Outcome<T>> old = std::exchange(state_->outcome, outcome);
    state_->session_changes = session_changes;
    for (const std::weak_ptr<Waiter>& weak : std::exchange(state_->waiters, {})) {
      const std::shared_ptr<Waiter> waiter = weak.lock();
      if (!waiter) continue;
      const bool is_released = state_->admit(waiter);
      if (is_released) timers.push_back(waiter->timer);
    }
    lock.unlock();
    for (const Ticket& timer : timers) timer.cancel();
  }

  void reset() const {
    const std::lock_guard lock(state_->mutex);
    state_->outcome.reset();
  }

  /// Each wait is a timer of the client, which `set` cancels. So the client handles timeouts, cancellation and closing.
  Start<T> waiting(const Client& client, Millis timeout) const {
    return [state = state_, client, timeout](Callback<T> callback, Executor executor) {
      const std::shared_ptr<Waiter> waiter = state->enlist(client.status().changes);
      auto on_timer = [state, waiter, callback = std::move(callback)](const Outcome<Done>& fired) {
        std::unique_lock lock(state->mutex);
        Outcome<T> outcome = waiter->outcome.value_or(Outcome<T>{fired ? Error::operation_timeout : fired.error});
        lock.unlock();
        callback(std::move(outcome));
      };
      Ticket timer = client.schedule(timeout, std::move(on_timer), std::move(executor));

      std::unique_lock lock(state->mutex);
      waiter->timer = timer;
      const bool is_released = waiter->outcome.has_value();
      lock.unlock();
      if (is_released) timer.cancel();
      return timer;
    };
  }

 private:
  struct Waiter {
    std::uint64_t session_changes;
    std::optional<Outcome<T>> outcome;
    Ticket timer;
  };

  struct State {
    std::shared_ptr<Waiter> enlist(std::uint64_t changes) {
      auto waiter = std::make_shared<Waiter>(Waiter{changes});
      const std::lock_guard lock(mutex);
      // Before the vector has to grow, remove the waiters that have given up.
      if (waiters.size() == waiters.capacity()) std::erase_if(waiters, [](const auto& old) { return old.expired(); });
      admit(waiter);
      return waiter;
    }

    /// Gives `waiter` the outcome and returns true if it may pass. Otherwise adds it to `waiters`.
    bool admit(const std::shared_ptr<Waiter>& waiter) {
      if (waiter->session_changes <= session_changes) waiter->outcome = outcome;
      if (!waiter->outcome) waiters.push_back(waiter);
      return waiter->outcome.has_value();
    }

    std::mutex mutex;  ///< Guards this struct and the fields of every Waiter.
    std::optional<Outcome<T>> outcome;
    std::uint64_t session_changes = 0;
    std::vector<std::weak_ptr<Waiter>> waiters;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace rookery::recipes::cache
