#include "cache/worker.hpp"

#include <algorithm>
#include <deque>
#include <random>

namespace rookery::recipes::cache {

/// The queue needs no limit of its own, because each task belongs to a pending request or to an item of a bounded feed.
struct Worker::Inbox {
  void post(Task task) {
    std::unique_lock lock(mutex);
    if (is_stopped) return;
    tasks.push_back(std::move(task));
    lock.unlock();
    arrived.notify_one();
  }

  std::mutex mutex;
  std::condition_variable arrived;
  std::deque<Task> tasks;
  bool is_stopped = false;
};

Worker::Worker()
    : inbox_(std::make_shared<Inbox>()),
      executor_([inbox = inbox_](Task task) { inbox->post(std::move(task)); }),
      thread_([this] { run(); }) {}

void Worker::stop() {
  std::unique_lock lock(inbox_->mutex);
  if (inbox_->is_stopped) return;
  inbox_->is_stopped = true;
  const std::deque<Task> dropped = std::exchange(inbox_->tasks, {});
  lock.unlock();
  inbox_->arrived.notify_one();
  thread_.join();
}

void Worker::run() {
  // Alarms and tasks take turns, so that neither can starve the other.
  for (bool alarm_first = true;; alarm_first = !alarm_first) {
    std::unique_lock lock(inbox_->mutex);
    const auto is_alarm_due = [&] { return !alarms_.empty() && alarms_.begin()->first <= Clock::now(); };
    while (!inbox_->is_stopped && inbox_->tasks.empty() && !is_alarm_due()) {
      if (alarms_.empty()) {
        inbox_->arrived.wait(lock);
      } else {
        inbox_->arrived.wait_until(lock, alarms_.begin()->first);
      }
    }
    if (inbox_->is_stopped) return;

    Task task;
    if (inbox_->tasks.empty() || (alarm_first && is_alarm_due())) {
      task = std::move(alarms_.extract(alarms_.begin()).mapped());
    } else {
      task = std::move(inbox_->tasks.front());
      inbox_->tasks.pop_front();
    }
    lock.unlock();
    task();
  }
}

void Timer::set(Millis delay, Task task) {
  constexpr Millis longest = std::chrono::years(100);  // Adding `forever` would overflow the clock.
  cancel();
  alarm_ = worker_.alarms_.emplace(Clock::now() + std::min(delay, longest), [this, task = std::move(task)] {
    alarm_.reset();
    task();
  });
}

void Timer::cancel() {
  if (alarm_) worker_.alarms_.erase(*std::exchange(alarm_, {}));
}

void Throttle::trigger() {
  is_pending_ = timer_.is_set();
  if (is_pending_) return;
  timer_.set(window_, [this] {
    if (is_pending_) trigger();
  });
  action_();
}

Millis random_part(Millis whole) {
  thread_local std::minstd_rand random{std::random_device()()};
  return Millis(std::uniform_int_distribution<Millis::rep>(0, whole.count())(random));
}

}  // namespace rookery::recipes::cache
