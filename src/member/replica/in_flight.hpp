#pragma once

#include <cstddef>
#include <deque>
#include <optional>

#include "base/durable.hpp"

namespace rookery::replica {

/// The entries that a leader has sent one follower, and that the follower has not yet acknowledged as durable.
class InFlight {
 public:
  void on_sent(LogIndex last, std::size_t bytes) {
    messages_.push_back({last, bytes});
    bytes_ += bytes;
  }

  void on_acknowledged(LogIndex index) {
    for (; !messages_.empty() && messages_.front().last <= index; messages_.pop_front())
      bytes_ -= messages_.front().bytes;
  }

  std::optional<LogIndex> last() const {
    return messages_.empty() ? std::nullopt : std::optional(messages_.back().last);
  }
  std::size_t bytes() const { return bytes_; }

 private:
  struct Message {
    LogIndex last = 0;
    std::size_t bytes = 0;
  };

  std::deque<Message> messages_;
  std::size_t bytes_ = 0;
};

}  // namespace rookery::replica
