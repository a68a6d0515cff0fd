#pragma once

// The connect string: the servers that a client connects to, the order in which it tries them, and its chroot.

#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace rookery::client {

struct Address {
  std::string host;
  std::uint16_t port = 2181;

  std::string text() const;
  bool operator==(const Address&) const = default;
};

/// Parses "host", "host:port" or "[IPv6]:port". Throws std::invalid_argument if the text is malformed.
Address parse_address(std::string_view text);

/// Translates between the user's paths and the server's.
class Chroot {
 public:
  explicit Chroot(std::string_view root = "/") : root_(root == "/" ? "" : root) {}

  std::string to_server(std::string_view path) const { return path == "/" && !root_.empty() ? root_ : prefixed(path); }
  /// Like `to_server`, but for the prefix of a path, as in a sequential create. A trailing slash is kept.
  std::string prefixed(std::string_view start) const { return std::string(root_).append(start); }
  std::string to_user(std::string_view path) const;

 private:
  std::string root_;
};

struct ConnectString {
  std::vector<Address> servers;
  Chroot chroot;
};

/// Parses "host[:port],host[:port]...[/chroot]". Throws std::invalid_argument if the text is malformed.
ConnectString parse_connect_string(std::string_view text);

/// Chooses the next server to connect to. It cycles through the servers in a random order, and doubles the backoff each
/// time that all of them have failed.
class HostProvider {
 public:
  HostProvider(std::vector<Address> servers, Millis min_backoff, Millis max_backoff, std::uint32_t seed);

  std::size_t size() const { return servers_.size(); }
  const Address& next() { return servers_[next_index_++ % servers_.size()]; }

  /// Returns a random time to wait before the next attempt. Call it when a connection has ended. If that connection
  /// served requests (`was_of_use`), the backoff returns to its minimum.
  Millis backoff(bool was_of_use);

 private:
  std::vector<Address> servers_;
  Millis min_backoff_;
  Millis max_backoff_;
  /// The longest time that `backoff` may return in this round.
  Millis ceiling_;
  std::size_t next_index_ = 0;
  std::size_t failures_ = 0;
  std::minstd_rand random_;
};

}  // namespace rookery::client
