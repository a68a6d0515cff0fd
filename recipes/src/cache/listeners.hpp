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

/// Hands each item to each listener through a bounded queue. An item is a whole state, so one that overflows a queue
/// takes the place of all that it holds.
template <class Item>
class Listeners {
 public:
  /// The flag says that the item did so.
  using Listener = Function<const Item&, bool>;

  Listeners(Client client, const Worker& worker, std::size_t max_queued)
      : client_(std::move(client)), worker_(worker), max_queued_(max_queued) {}

  /// The listener starts with the last item, if there is one.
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

  /// On the worker's thread.
  void notify(const Item& item) {
    last_ = item;
    for (const auto& queue : queues_) {
      const bool has_fitted = queue->push(item, max_queued_);
      if (has_fitted) continue;
      const std::lock_guard lock(mutex_);
      ++overflows_;
    }
  }

  /// Once the worker has stopped.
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

    /// False if it overflowed.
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

    /// A task for each item gives the executor's other work its turn.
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
    std::recursive_mutex calling_;  ///< Held while the listener runs, which may itself cancel.
  };

  Client client_;
  const Worker& worker_;
  std::size_t max_queued_;
  std::optional<Item> last_;

  mutable std::mutex mutex_;  ///< Only the worker writes these, so it reads them without.
  std::vector<std::shared_ptr<Queue>> queues_;
  std::uint64_t overflows_ = 0;
};

}  // namespace rookery::recipes::cache
