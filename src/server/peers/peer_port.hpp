#pragma once

#include <functional>
#include <optional>
#include <set>

#include "base/log.hpp"
#include "net/net.hpp"
#include "server/peers/peer_security.hpp"

namespace rookery::server {

/// Warns of trouble that comes back at every attempt, but not every time.
class Complaints {
 public:
  void add(const std::string& message);

 private:
  std::set<std::string> made_;
  Instant since_;
};

/// The port at which the other members reach this one.
class PeerPort {
 public:
  /// Listens where zoo.cfg says, if it lists this member. Throws Failure if that port is taken or forbidden.
  PeerPort(net::Loop& loop, const config::Config& config, const PeerSecurity& security,
           std::function<void(net::Socket)> on_accepted);

  /// Keeps trying until it listens where `own` says.
  void move_to(const ServerLine& own);
  const std::string& host() const { return host_; }

 private:
  void look_up_later(Millis delay);
  std::error_code listen(const net::Addresses& addresses);
  std::string cannot_listen(std::string_view reason) const;

  net::Loop& loop_;
  const PeerSecurity& security_;
  std::function<void(net::Socket)> on_accepted_;
  /// Without security, only loopback is of any use.
  bool is_everywhere_;
  std::string host_;
  std::uint16_t port_ = 0;
  std::optional<net::Acceptor> acceptor_;
  std::optional<net::Timer> timer_;
  std::optional<net::Lookup> lookup_;
  Complaints complaints_;
};

}  // namespace rookery::server
