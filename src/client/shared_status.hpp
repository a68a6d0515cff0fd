#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "client/mailbox.hpp"
#include "rookery/status.hpp"

namespace rookery::client {

/// The session's status and traffic counters. The I/O thread writes them, and any thread may read them.
class SharedStatus {
 public:
  /// Reports `suspended` in place of `connected` once `now` has reached `connected_until`.
  Status status(Instant now) const;
  Traffic traffic() const { return {requests, events, bytes_sent, bytes_received}; }
  /// Returns a mailbox that holds the current status, and receives each later change of state.
  std::shared_ptr<Mailbox<Status>> subscribe(std::shared_ptr<Loop> loop);

  /// Replaces the status, whose state began at `since`. Subscribers are notified only if the state has changed.
  void publish(const Status& status, Instant since);

  /// The time until which the session is certain to be alive. Readers compare it with the clock themselves, so they see
  /// `suspended` on time even if the I/O thread is blocked.
  std::atomic<Instant> connected_until{};

  std::atomic<std::uint64_t> requests = 0;
  std::atomic<std::uint64_t> events = 0;
  std::atomic<std::uint64_t> bytes_sent = 0;
  std::atomic<std::uint64_t> bytes_received = 0;

 private:
  mutable std::mutex mutex_;
  Status status_;
  WeakList<Mailbox<Status>> subscribers_;
};

}  // namespace rookery::client
