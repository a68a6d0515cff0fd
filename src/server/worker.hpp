#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace rookery::server {

/// A thread for blocking work. It takes all the queued jobs at once, so that they can share one disk sync.
template <class Job>
class Worker {
 public:
  /// `run` is called on the worker's thread with each group of jobs. If it returns false, the worker runs no more jobs.
  explicit Worker(std::function<bool(std::vector<Job>&)> run) : run_(std::move(run)), thread_([this] { work(); }) {}

  /// Waits for the jobs that are running, and drops those that are still queued.
  ~Worker() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    wake_.notify_one();
    thread_.join();
  }

  void push(Job job) {
    {
      const std::lock_guard lock(mutex_);
      jobs_.push_back(std::move(job));
    }
    wake_.notify_one();
  }

 private:
  void work() {
    std::vector<Job> taken;
    do {
      taken.clear();
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
      if (stopping_) return;
      taken.swap(jobs_);
    } while (run_(taken));
  }

  std::function<bool(std::vector<Job>&)> run_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Job> jobs_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace rookery::server
