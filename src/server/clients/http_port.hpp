#pragma once

#include <functional>
#include <memory>

#include "server/admin/member_view.hpp"
#include "server/clients/port.hpp"

namespace rookery::server {

/// admin.serverPort and its connections. Their transports are on the I/O threads. Their requests are parsed and
/// answered on the core thread, in short turns.
class HttpPort {
 public:
  /// Binds the port, if one is configured. If that fails it throws Failure, or only warns if the port is the default.
  HttpPort(Sockets& sockets, const config::Config& config, std::function<admin::MemberView()> view);
  ~HttpPort();

  /// Starts to accept connections. After `close_connections`, call it again with the Member that replaces the old one.
  void start(member::Member& member);
  /// Closes all connections without telling the member, which is about to be destroyed. New connections are closed at
  /// once until the next `start`.
  void close_connections();

 private:
  class Connection;
  class Connections;
  std::unique_ptr<Connections> connections_;
};

}  // namespace rookery::server
