#pragma once

#include <functional>
#include <optional>

#include "net/net.hpp"
#include "server/peers/peer_security.hpp"
#include "server/peers/warning_limiter.hpp"

namespace rookery::server {

/// The port on which this member accepts connections from the other members.
class PeerPort {
 public:
  /// Listens where zoo.cfg says, if it lists this member. Throws Failure if that port is taken or forbidden.
  PeerPort(net::Loop& loop, const config::Config& config, const PeerSecurity& security,
           std::function<void(net::Socket)> on_accepted);

  /// Listens at the host and port of `own` from now on. If that fails, it tries again every 250 ms.
  void move_to(const ServerLine& own);
  const std::string& host() const { return host_; }

 private:
  void listen_later(Millis delay);
  std::error_code listen(const net::Addresses& addresses);
  std::string cannot_listen(std::string_view reason) const;

  net::Loop& loop_;
  const PeerSecurity& security_;
  std::function<void(net::Socket)> on_accepted_;
  /// quorumListenOnAllIPs. It has no effect without encryption, because links must then stay on loopback.
  bool listens_on_all_addresses_;
  std::string host_;
  std::uint16_t port_ = 0;
  std::optional<net::Acceptor> acceptor_;
  std::optional<net::Timer> retry_;
  std::optional<net::Lookup> lookup_;
  WarningLimiter warnings_;
};

}  // namespace rookery::server
