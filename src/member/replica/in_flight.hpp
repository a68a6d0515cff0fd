#pragma once

#include <cstddef>
#include <deque>
#include <optional>

#include "base/check.hpp"
#include "base/durable.hpp"

namespace rookery::replica {

/// The AppendEntries messages that the leader has sent to one follower, and that the follower has not yet acknowledged
/// as durable.
class InFlight {
 public:
  void on_sent(LogIndex last_index, std::size_t bytes) {
    ROOKERY_CHECK(messages_.empty() || last_index > messages_.back().last_index);
    messages_.push_back({last_index, bytes});
    bytes_ += bytes;
  }

  void on_acknowledged(LogIndex index) {
    while (!messages_.empty() && messages_.front().last_index <= index) {
      bytes_ -= messages_.front().bytes;
      messages_.pop_front();
    }
  }

  /// The index of the newest entry in flight, if any is.
  std::optional<LogIndex> last_index() const {
    return messages_.empty() ? std::nullopt : std::optional(messages_.back().last_index);
  }
  std::size_t bytes() const { return bytes_; }

 private:
  struct Message {
    LogIndex last_index = 0;
    std::size_t bytes = 0;
  };

  std::deque<Message> messages_;
  std::size_t bytes_ = 0;
};

}  // namespace rookery::replica
