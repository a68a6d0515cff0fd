#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <thread>

#include "rookery/callback.hpp"

namespace rookery::recipes::cache {

using Clock = std::chrono::steady_clock;

/// A thread that runs tasks in order. A cache cannot use the client's threads: a large load would hold up the pings
/// on the one, and a slow listener would hold up the cache on the other.
class Worker {
 public:
  Worker();
  ~Worker() { stop(); }

  /// May outlive the worker, and then drops its tasks.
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

/// At most one task for later. Use it on its worker's thread, or once that has stopped.
class Timer {
 public:
  explicit Timer(Worker& worker) : worker_(worker) {}
  Timer(const Timer&) = delete;
  ~Timer() { cancel(); }

  /// Takes the place of the task that was set.
  void set(Millis delay, Task task);
  void cancel();
  bool is_set() const { return alarm_.has_value(); }

 private:
  Worker& worker_;
  std::optional<Worker::Alarms::iterator> alarm_;
};

/// Runs an action when asked, but at most once a window.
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

/// From zero up to `whole`.
Millis random_part(Millis whole);

}  // namespace rookery::recipes::cache
