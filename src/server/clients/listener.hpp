#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "server/config/config.hpp"

namespace boost::asio {
class io_context;
}
namespace rookery::member {
class Member;
}

namespace rookery::server {

/// The client ports and their sockets.
class Listener {
 public:
  /// Binds the ports, or throws Failure. Clients wait in the kernel's backlog until `start`.
  Listener(boost::asio::io_context& io, const config::Config& config);

  ~Listener();

  /// May be called again with the member's successor, after `close_connections`.
  void start(member::Member& member);
  /// Without a word to the member.
  void close_connections();

  /// Gives one of the clients' descriptors to an HTTP connection, unless HTTP has its share or there is none left.
  [[nodiscard]] bool lend_descriptor();
  void take_back_descriptor();

  /// 0 if there is only the secure one.
  std::uint16_t port() const;
  std::optional<std::uint16_t> secure_port() const;
  /// As "127.0.0.1:2181 and 127.0.0.1:2281 (TLS)".
  std::string address() const;

 private:
  class Acceptor;
  class Socket;
  std::unique_ptr<Acceptor> acceptor_;
};

}  // namespace rookery::server
