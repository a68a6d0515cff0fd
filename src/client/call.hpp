#pragma once

#include <string_view>
#include <utility>

#include "client/requests.hpp"

namespace rookery::client {

/// The server's reply to a request, or the error that ended the request without a reply.
struct Answer {
  Error error = Error::ok;
  Generation generation = 0;
  Zxid zxid{};
  /// Points into the input buffer, so it is valid only until `Call::complete` returns.
  std::string_view body;
};

/// A user's request from its submission to its completion. Once submitted, only the I/O thread touches it.
class Call {
 public:
  virtual ~Call() = default;

  Request request;
  Instant deadline = never;
  Generation only_in = 0;  ///< The call fails in any session but this one. Zero allows every session.
  bool was_sent = false;

  bool is_finished() const { return is_finished_; }

  /// Completes the call with `answer`. Does nothing if the call has already finished.
  void finish(const Answer& answer) {
    if (is_finished_) return;
    is_finished_ = true;
    complete(answer);
  }
  /// Finishes the call without a reply. A write that was sent ends with `outcome_unknown`, because it may have taken
  /// effect. Any other call ends with `cause`.
  void abandon(Error cause, Generation generation) {
    finish({was_sent && request.is_write ? Error::outcome_unknown : cause, generation});
  }

 private:
  virtual void complete(const Answer& answer) = 0;

  bool is_finished_ = false;
};

}  // namespace rookery::client
