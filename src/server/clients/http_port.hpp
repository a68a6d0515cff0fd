#pragma once

#include <functional>
#include <memory>

#include "net/net.hpp"
#include "server/admin/member_view.hpp"
#include "server/clients/listener.hpp"

namespace rookery::server {

/// admin.serverPort and its sockets. They share the core loop with the clients' sockets, in short turns.
class HttpPort {
 public:
  /// Binds the port, if one is configured. If that fails it throws Failure, or only warns if the port is the default.
  HttpPort(net::Loop& loop, const config::Config& config, Listener& listener, std::function<admin::MemberView()> view);
  ~HttpPort();

  /// Must be called before the loop runs, and again with the member's successor after `close_connections`.
  void start(member::Member& member);
  /// Closes all connections without telling the member, which is about to be destroyed.
  void close_connections();

 private:
  class Socket;
  class Sockets;
  std::unique_ptr<Sockets> sockets_;
};

}  // namespace rookery::server
