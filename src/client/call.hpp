#pragma once

#include <string_view>
#include <utility>

#include "client/requests.hpp"

namespace rookery::client {

/// What the server answered, or the error that stands in for it.
struct Answer {
  Error error = Error::ok;
  Generation generation = 0;
  Zxid zxid{};
  std::string_view body;
};

/// A user's request from its submission to its completion. Once submitted, only the I/O thread touches it.
class Call {
 public:
  virtual ~Call() = default;

  Request request;
  Instant deadline = never;
  Generation only_in = 0;  ///< Zero is any session.
  bool was_sent = false;

  bool is_finished() const { return is_finished_; }

  /// Completes it, unless it is finished.
  void finish(const Answer& answer) {
    if (is_finished_) return;
    is_finished_ = true;
    complete(answer);
  }
  /// Finishes it without an answer, which for a write that was sent means that nobody knows.
  void abandon(Error cause, Generation generation) {
    finish({was_sent && request.is_write ? Error::outcome_unknown : cause, generation});
  }

 private:
  virtual void complete(const Answer& answer) = 0;

  bool is_finished_ = false;
};

}  // namespace rookery::client
