#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/log.hpp"
#include "server/clients/handshakes.hpp"
#include "server/clients/transports.hpp"

namespace rookery::server {

/// What the client ports and the HTTP port share. It must outlive them.
struct Sockets {
  Sockets(net::Threads& io_threads, const config::Config& config)
      : threads(io_threads), admission(std::make_shared<Admission>(config)), transports(io_threads) {}

  net::Threads& threads;
  std::shared_ptr<Admission> admission;
  Transports transports;
};

/// A listening port. It accepts connections on an I/O thread, refuses those beyond the limits, has their TLS handshakes
/// done, and gives each a transport. The core thread sees only the result.
class Port {
 public:
  /// Both are called on the core thread.
  struct Handlers {
    Transports::OnArrival on_arrival;
    std::function<void(member::Bound)> on_refused;
  };

  /// Loads the certificates if there is `tls`, or throws Failure. The I/O threads must not be running yet, and must
  /// have stopped before the port is destroyed.
  Port(Sockets& sockets, Protocol protocol, std::optional<Handshakes::Options> tls, Handlers handlers);

  /// Takes the arguments of net::Acceptor, and throws as that does. Returns the port's number.
  std::uint16_t bind(const std::string& address, std::uint16_t port, int backlog = -1);
  /// Until this is called, connections wait in the kernel's backlog.
  void start();

 private:
  void admit(net::Accepted accepted);
  void establish(std::shared_ptr<ClientSocket> socket);

  Sockets& sockets_;
  net::Loop& loop_;
  const Protocol protocol_;
  const Handlers handlers_;
  LogLimit refusals_;
  std::optional<net::Acceptor> acceptor_;
  std::optional<Handshakes> handshakes_;
};

}  // namespace rookery::server
