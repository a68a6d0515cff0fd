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
enum class Purpose { user, ping, credentials, sasl, features, restore_watches, reopen_stream, close, upkeep };

struct Flight {
  Purpose purpose = Purpose::upkeep;
  std::shared_ptr<Call> call;  ///< For the user's. It stays here when it is abandoned, to match its reply.
  std::uint64_t stream = 0;    ///< For reopen_stream.
  std::int32_t xid = 0;
  Instant sent;
};

class Pipeline {
 public:
  void enqueue(std::shared_ptr<Call> call);
  /// The first call that waits, if any.
  Call* front();
  std::shared_ptr<Call> pop();

  void send(std::string_view frame, Flight flight, Instant now);
  /// The oldest flight, if `xid` is its own.
  std::optional<Flight> land(std::int32_t xid);
  const std::deque<Flight>& flights() const { return flights_; }
  Buffer& output() { return output_; }

  /// Ends `call` now. If it was not yet sent, it never is.
  void withdraw(Call& call, Error cause, Generation generation, Instant now);
  /// Ends the calls whose time is up.
  void sweep(Generation generation, Instant now);
  Instant next_sweep() const { return next_sweep_; }

  /// The connection has gone, and with it what was in flight.
  void disconnect(Error cause, Generation generation);
  void abandon_waiting(Error cause, Generation generation);

 private:
  std::deque<std::shared_ptr<Call>> waiting_;
  std::deque<Flight> flights_;
  Buffer output_;
  std::int32_t last_xid_ = 0;
  Instant next_sweep_ = never;
};

}  // namespace rookery::client
