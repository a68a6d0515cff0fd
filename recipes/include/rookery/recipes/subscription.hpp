#pragma once

#include <memory>
#include <utility>

#include "rookery/callback.hpp"

namespace rookery::recipes {

/// Keeps a listener subscribed. It is move-only, cancels when destroyed, and may outlive what it listens to.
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

  /// The listener is not called again. If it is running on another thread this waits for it, so do not hold a lock
  /// that it takes.
  void cancel() const {
    // The copy is for a listener that owns this very handle.
    if (const auto listener = listener_) listener->cancel();
  }

 private:
  std::shared_ptr<Cancellable> listener_;
};

}  // namespace rookery::recipes
