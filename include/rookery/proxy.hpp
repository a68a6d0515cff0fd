#pragma once

// Link to rookery::proxy, which does not bring in the server.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "rookery/options.hpp"

namespace rookery::testing {

enum class Direction { to_server, to_client, both };

/// A TCP proxy that injects network faults between clients in any language and one server. It runs on a thread of its
/// own. Any thread may call its functions, and each has taken effect when it returns.
class Proxy {
 public:
  struct Counts {
    std::uint64_t accepted = 0;  ///< Connections accepted so far, without refused ones.
    std::uint64_t open = 0;
    std::uint64_t bytes_to_server = 0;  ///< This field and the next count the bytes forwarded so far.
    std::uint64_t bytes_to_client = 0;
    std::uint64_t bytes_held = 0;  ///< Bytes that `black_hole` or `delay` is holding now.
  };

  /// Both arguments are "host:port". To listen on a free port, give port 0. Throws std::invalid_argument if either is
  /// malformed, and std::runtime_error if the proxy cannot listen or cannot resolve `server`.
  explicit Proxy(std::string_view server, std::string_view listen = "127.0.0.1:0");
  ~Proxy();

  std::uint16_t port() const;
  /// The "host:port" that clients should connect to.
  std::string address() const;
  Counts counts() const;

  /// Closes the open connections, and drops the bytes that they hold. Clients may connect again at once.
  ///
  /// If one direction is given, nothing is closed. The open connections then drop all bytes in that direction for good,
  /// and keep forwarding in the other. New connections work normally. To affect them too, use `black_hole` with a
  /// direction.
  void cut(Direction direction = Direction::both);

  /// Calls `cut`, and then closes every new connection until `heal`.
  void refuse();

  /// Until `heal`, nothing is forwarded in this direction on any connection, not even a close. As with TCP, the bytes
  /// that were sent meanwhile arrive after `heal`, unless `cut` is called first.
  void black_hole(Direction direction = Direction::both);

  /// Until `heal`, bytes in this direction arrive `latency` later.
  void delay(Millis latency, Direction direction = Direction::both);

  /// Ends `refuse`, `black_hole` and `delay`.
  void heal();

  /// Calls `cut`, and ends sessions on the server, so that their clients are told that they have expired. It ends the
  /// sessions of the open connections, and also those of the connections that the previous cut closed. Returns how many
  /// sessions it ended. Throws Exception if the server cannot be reached.
  std::size_t expire_sessions();

 private:
  class Relay;
  std::unique_ptr<Relay> relay_;
};

/// Ends a session on the server, as its expiry would. Throws Exception if the server cannot be reached.
void expire_session(std::string_view connect_string, const SessionKey& session);

}  // namespace rookery::testing
