#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <thread>

#include "rookery/callback.hpp"

namespace rookery::recipes::cache {

using Clock = std::chrono::steady_clock;

/// A thread that runs tasks in order. Each cache has one, because it cannot use the client's threads. On the I/O thread
/// a large load would delay the pings, and on the callback thread a slow listener would delay the cache.
class Worker {
 public:
  Worker();
  ~Worker() { stop(); }

  /// A copy of this executor may outlive the worker. It then drops the tasks that it is given.
  const Executor& executor() const { return executor_; }
  void post(Task task) const { executor_(std::move(task)); }
  /// Waits for the task that is running, and drops the rest.
  void stop();

 private:
  friend class Timer;
  struct Inbox;
  using Alarms = std::multimap<Clock::time_point, Task>;

  void run();

  std::shared_ptr<Inbox> inbox_;
  Executor executor_;
  Alarms alarms_;
  std::thread thread_;
};

/// Runs one task after a delay. Use it only on its worker's thread, or after the worker has stopped.
class Timer {
 public:
  explicit Timer(Worker& worker) : worker_(worker) {}
  Timer(const Timer&) = delete;
  ~Timer() { cancel(); }

  /// Replaces any task that was set before.
  void set(Millis delay, Task task);
  void cancel();
  bool is_set() const { return alarm_.has_value(); }

 private:
  Worker& worker_;
  std::optional<Worker::Alarms::iterator> alarm_;
};

/// Runs an action when triggered, but at most once in each window. A trigger during a window runs it at the window's
/// end.
class Throttle {
 public:
  Throttle(Worker& worker, Millis window, Task action) : timer_(worker), window_(window), action_(std::move(action)) {}

  void trigger();
  void cancel() { is_pending_ = false; }

 private:
  Timer timer_;
  Millis window_;
  Task action_;
  bool is_pending_ = false;
};

/// Returns a random duration from zero to `whole`.
Millis random_part(Millis whole);

}  // namespace rookery::recipes::cache
