#pragma once

// Where a client connects, in which order, and under which root.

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

/// "host", "host:port" or "[IPv6]:port". Throws std::invalid_argument.
Address parse_address(std::string_view text);

/// Translates between the user's paths and the server's.
class Chroot {
 public:
  explicit Chroot(std::string_view root = "/") : root_(root == "/" ? "" : root) {}

  std::string to_server(std::string_view path) const { return path == "/" && !root_.empty() ? root_ : prefixed(path); }
  /// For text that is only the start of a path, where a slash at the end must stay.
  std::string prefixed(std::string_view start) const { return std::string(root_).append(start); }
  std::string to_user(std::string_view path) const;

 private:
  std::string root_;
};

struct ConnectString {
  std::vector<Address> servers;
  Chroot chroot;
};

/// Throws std::invalid_argument.
ConnectString parse_connect_string(std::string_view text);

/// Goes round the servers in a random order, and waits longer after each round that fails.
class HostProvider {
 public:
  HostProvider(std::vector<Address> servers, Millis min_backoff, Millis max_backoff, std::uint32_t seed);

  std::size_t size() const { return servers_.size(); }
  const Address& next() { return servers_[next_index_++ % servers_.size()]; }

  /// How long to wait now that a connection has ended. One that was of use starts the back-off afresh.
  Millis backoff(bool was_of_use);

 private:
  std::vector<Address> servers_;
  Millis min_backoff_;
  Millis max_backoff_;
  Millis ceiling_;
  std::size_t next_index_ = 0;
  std::size_t failures_ = 0;
  std::minstd_rand random_;
};

}  // namespace rookery::client
