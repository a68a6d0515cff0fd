#pragma once

#include <memory>
#include <utility>

#include "rookery/callback.hpp"

namespace rookery::recipes {

/// Keeps a listener subscribed. The handle is move-only, and may outlive the cache that it listens to. Its destructor
/// calls `cancel`.
class [[nodiscard]] Subscription {
 public:
  Subscription() = default;
  explicit Subscription(std::shared_ptr<Cancellable> listener) : listener_(std::move(listener)) {}
  Subscription(Subscription&&) noexcept = default;
  Subscription& operator=(Subscription&& other) noexcept {
    Subscription old(std::move(other));
    std::swap(listener_, old.listener_);
    return *this;
  }
  ~Subscription() { cancel(); }

  /// After this returns, the listener is not called again. If the listener is running on another thread, this waits for
  /// it to return, so do not hold a lock that the listener takes.
  void cancel() const {
    // The copy keeps the listener's queue alive if the listener owns this handle, and cancelling destroys it.
    if (const auto listener = listener_) listener->cancel();
  }

 private:
  std::shared_ptr<Cancellable> listener_;
};

}  // namespace rookery::recipes
