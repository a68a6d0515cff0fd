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

/// Stands between clients in any language and one server, and does to their connections what networks do.
/// It runs on a thread of its own. Its functions are safe from any thread, and have taken effect when they return.
class Proxy {
 public:
  struct Counts {
    std::uint64_t accepted = 0;  ///< Connections, in all. Refused ones do not count.
    std::uint64_t open = 0;
    std::uint64_t bytes_to_server = 0;  ///< Passed on.
    std::uint64_t bytes_to_client = 0;
    std::uint64_t bytes_held = 0;  ///< Now waiting in a black hole or a delay.
  };

  /// Both are "host:port"; port 0 takes a free one. Throws std::runtime_error if it cannot listen or find `server`,
  /// and std::invalid_argument if either is malformed.
  explicit Proxy(std::string_view server, std::string_view listen = "127.0.0.1:0");
  ~Proxy();

  std::uint16_t port() const;
  /// What clients connect to.
  std::string address() const;
  Counts counts() const;

  /// Closes the open connections, and drops what they hold. Clients may connect again at once.
  ///
  /// With one direction it closes nothing: on the open connections that way falls silent for good, and the other way
  /// goes on. New connections work. To keep those from working too, use `black_hole` with a direction.
  void cut(Direction direction = Direction::both);

  /// Cuts, and hangs up on new connections until `heal`.
  void refuse();

  /// Until `heal`, nothing passes that way on any connection, not even its closing. As with TCP, what was sent
  /// meanwhile arrives afterwards, unless there is a `cut` first.
  void black_hole(Direction direction = Direction::both);

  /// Until `heal`, what goes that way arrives this much later.
  void delay(Millis latency, Direction direction = Direction::both);

  /// Ends `refuse`, `black_hole` and `delay`.
  void heal();

  /// Cuts, and ends on the server the sessions of the open connections and of those that were cut last, so that
  /// their clients are told "expired". Returns how many. Throws Exception if the server cannot be reached.
  std::size_t expire_sessions();

 private:
  class Relay;
  std::unique_ptr<Relay> relay_;
};

/// Ends a session on the server, as its expiry would. Throws Exception if the server cannot be reached.
void expire_session(std::string_view connect_string, const SessionKey& session);

}  // namespace rookery::testing
