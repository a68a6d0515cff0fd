#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "cache/worker.hpp"
#include "rookery/client.hpp"
#include "rookery/recipes/tree_cache.hpp"

namespace rookery::recipes::cache {

/// Delivers each item to each listener, through a bounded queue for each listener. An item describes the whole state,
/// so when a queue is full, the new item replaces everything in it.
template <class Item>
class Listeners {
 public:
  /// The second argument is true if the item has replaced others in a full queue.
  using Listener = Function<const Item&, bool>;

  Listeners(Client client, const Worker& worker, std::size_t max_queued)
      : client_(std::move(client)), worker_(worker), max_queued_(max_queued) {}

  /// The new listener first gets the latest item, if there is one.
  Subscription add(Listener listener, Executor executor) {
    if (!executor) executor = [client = client_](Task task) { client.post(std::move(task)); };
    const auto queue = std::make_shared<Queue>(std::move(listener), std::move(executor));
    worker_.post([this, queue] {
      {
        const std::lock_guard lock(mutex_);
        std::erase_if(queues_, [](const auto& old) { return old->is_cancelled(); });
        queues_.push_back(queue);
      }
      if (last_) queue->push(*last_, max_queued_);
    });
    return Subscription(queue);
  }

  /// Call this only on the worker's thread.
  void notify(const Item& item) {
    last_ = item;
    for (const auto& queue : queues_) {
      const bool has_fitted = queue->push(item, max_queued_);
      if (has_fitted) continue;
      const std::lock_guard lock(mutex_);
      ++overflows_;
    }
  }

  /// Call this only after the worker has stopped.
  void cancel() {
    for (const auto& queue : queues_) queue->cancel();
  }

  void report(CacheStatus& status) const {
    const std::lock_guard lock(mutex_);
    status.overflows += overflows_;
    for (const auto& queue : queues_) queue->report(status);
  }

 private:
  class Queue final : public Cancellable, public std::enable_shared_from_this<Queue> {
   public:
    Queue(Listener listener, Executor executor)
        : target_(std::make_shared<Target>(Target{std::move(listener), std::move(executor)})) {}

    /// Returns false if the queue was full.
    bool push(const Item& item, std::size_t max_queued) {
      std::deque<Entry> dropped;
      std::unique_lock lock(mutex_);
      if (!target_) return true;
      const bool fits = entries_.size() < max_queued;
      if (!fits) dropped.swap(entries_);
      entries_.push_back({item, fits ? Clock::now() : dropped.front().since, !fits});
      if (!is_scheduled_) {
        is_scheduled_ = true;
        schedule(lock);
      }
      return fits;
    }

    void cancel() override {
      std::unique_lock lock(mutex_);
      const std::shared_ptr<Target> target = std::exchange(target_, nullptr);
      const std::deque<Entry> dropped = std::exchange(entries_, {});
      lock.unlock();
      const std::lock_guard wait_for_listener(calling_);
    }

    bool is_cancelled() const {
      const std::lock_guard lock(mutex_);
      return !target_;
    }

    void report(CacheStatus& status) const {
      const std::lock_guard lock(mutex_);
      status.queue_depth = std::max(status.queue_depth, entries_.size());
      if (!entries_.empty()) status.queue_age = std::max(status.queue_age, Clock::now() - entries_.front().since);
    }

   private:
    struct Target {
      Listener listener;
      Executor executor;
    };

    struct Entry {
      Item item;
      Clock::time_point since;
      bool is_resync;
    };

    /// Posts a task that delivers one item, and releases `lock`. One task for each item lets the executor's other work
    /// run in between.
    void schedule(std::unique_lock<std::mutex>& lock) {
      const std::shared_ptr<Target> target = target_;
      lock.unlock();
      target->executor([self = this->shared_from_this()] { self->call(); });
    }

    void call() {
      std::unique_lock calling(calling_);
      std::unique_lock lock(mutex_);
      if (!target_) return;
      {
        const std::shared_ptr<Target> target = target_;
        const Entry entry = std::move(entries_.front());
        entries_.pop_front();
        lock.unlock();
        target->listener(entry.item, entry.is_resync);
      }
      calling.unlock();
      lock.lock();
      is_scheduled_ = !entries_.empty();
      if (is_scheduled_) schedule(lock);
    }

    mutable std::mutex mutex_;
    std::shared_ptr<Target> target_;  ///< Null once cancelled.
    std::deque<Entry> entries_;
    bool is_scheduled_ = false;
    /// Held while the listener runs, so that `cancel` can wait for it. It is recursive because the listener may cancel.
    std::recursive_mutex calling_;
  };

  Client client_;
  const Worker& worker_;
  std::size_t max_queued_;
  std::optional<Item> last_;

  /// Guards the next two fields. Only the worker writes them, so the worker reads them without the lock.
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<Queue>> queues_;
  std::uint64_t overflows_ = 0;
};

}  // namespace rookery::recipes::cache
