#pragma once

// The requests of one client, in order: those that wait to be sent, and those that are in flight. It does no I/O.

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string_view>

#include "base/buffer.hpp"
#include "client/call.hpp"

namespace rookery::client {

/// Why a request was sent. This decides what the session does with the reply.
enum class Purpose {
  user,             ///< The user submitted the request.
  ping,             ///< The request keeps the session alive.
  login,            ///< The request is a step of the Login.
  features,         ///< The request reads the node that lists the server's extensions.
  restore_watches,  ///< The request sets watches again on a new connection.
  reopen_stream,    ///< The request resumes a stream on a new connection.
  close,            ///< The request closes the session.
  other,            ///< The reply is ignored, as for the removal of a watch or a grant of credit.
};

struct SentRequest {
  Purpose purpose = Purpose::other;
  /// Set for a user's request. A call that times out or is cancelled stays here until its reply arrives.
  std::shared_ptr<Call> call;
  std::uint64_t stream = 0;  ///< The stream's id, for `Purpose::reopen_stream`.
  std::int32_t xid = 0;
  Instant sent_at;
};

class Pipeline {
 public:
  void enqueue(std::shared_ptr<Call> call);
  /// Returns the first unfinished call that waits to be sent, or null.
  Call* front();
  /// Removes and returns the call that `front` has just returned.
  std::shared_ptr<Call> pop();

  /// Gives the request an xid, appends its frame to the output, and records it as in flight.
  void send(std::string_view frame, SentRequest sent, Instant now);
  /// Removes and returns the oldest request in flight. Returns nothing if `xid` belongs to any other request, because a
  /// server must reply in order.
  std::optional<SentRequest> match_reply(std::int32_t xid);
  const std::deque<SentRequest>& in_flight() const { return in_flight_; }
  Buffer& output() { return output_; }

  /// Finishes `call` now. If the call has not been sent yet, it never will be.
  void withdraw(Call& call, Error cause, Generation generation, Instant now);
  /// Finishes the calls whose deadlines have passed, with `operation_timeout`.
  void expire_calls(Generation generation, Instant now);
  Instant next_expiry_check() const { return next_expiry_check_; }

  /// Finishes the calls in flight, and drops the output. If one of them was a write, the waiting calls fail too.
  void disconnect(Error cause, Generation generation);
  void abandon_waiting(Error cause, Generation generation);

 private:
  std::deque<std::shared_ptr<Call>> waiting_;
  std::deque<SentRequest> in_flight_;
  Buffer output_;
  std::int32_t last_xid_ = 0;
  Instant next_expiry_check_ = never;
};

}  // namespace rookery::client
