#pragma once

// The requests of one client in their order: those that wait, and those in flight on the connection. No I/O.

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string_view>

#include "base/buffer.hpp"
#include "client/call.hpp"

namespace rookery::client {

/// Why a request was sent, which says what its answer is for.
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
  std::shared_ptr<Call> call;  ///< For the user's. It stays here when it is abandoned, to match its reply.
  std::uint64_t stream = 0;    ///< For reopen_stream.
  std::int32_t xid = 0;
  Instant sent_at;
};

class Pipeline {
 public:
  void enqueue(std::shared_ptr<Call> call);
  /// The first call that waits, if any.
  Call* front();
  std::shared_ptr<Call> pop();

  void send(std::string_view frame, SentRequest sent, Instant now);
  /// The oldest flight, if `xid` is its own.
  std::optional<SentRequest> match_reply(std::int32_t xid);
  const std::deque<SentRequest>& in_flight() const { return in_flight_; }
  Buffer& output() { return output_; }

  /// Ends `call` now. If it was not yet sent, it never is.
  void withdraw(Call& call, Error cause, Generation generation, Instant now);
  /// Ends the calls whose time is up.
  void expire_calls(Generation generation, Instant now);
  Instant next_expiry_check() const { return next_expiry_check_; }

  /// The connection has gone, and with it what was in flight.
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
