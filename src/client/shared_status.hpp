#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "client/mailbox.hpp"
#include "rookery/status.hpp"

namespace rookery::client {

/// Where the I/O thread puts up what any thread may ask about the session.
class SharedStatus {
 public:
  Status status(Instant now) const;
  Traffic traffic() const { return {requests, events, bytes_sent, bytes_received}; }
  std::shared_ptr<Mailbox<Status>> subscribe(std::shared_ptr<Loop> loop);

  /// Subscribers hear of it if the state has changed.
  void publish(const Status& status, Instant since);

  /// `connected` holds until then, even if the I/O thread is held up.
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
