#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "net/threads.hpp"
#include "server/certificates.hpp"
#include "server/clients/client_socket.hpp"

namespace rookery::server {

/// Does the TLS handshakes of one port. A handshake takes as long as hundreds of requests, and may have to read renewed
/// certificates from the disk. So the handshakes have threads of their own, which give way to the threads that serve
/// established connections.
class Handshakes {
 public:
  struct Options {
    std::string port_key;  ///< The name of the port in log lines.
    security::TlsSettings tls;
    /// A client that does not start with TLS is passed on as it is.
    bool allows_plain = false;
    /// A client is closed if it keeps the server waiting for this long, for its first byte or for the rest.
    Millis timeout{};
    std::size_t threads = 1;
  };
  using OnEstablished = std::function<void(std::shared_ptr<ClientSocket>)>;

  /// Loads the certificates, or throws Failure. `on_established` is called on a handshake thread.
  Handshakes(net::Loop& core, Options options, OnEstablished on_established);
  Handshakes(const Handshakes&) = delete;
  /// Ends the threads, and closes the connections whose handshakes are unfinished.
  ~Handshakes();

  void start() { threads_.start(); }
  /// Only one thread may call this.
  void add(std::shared_ptr<ClientSocket> socket);

 private:
  class Handshake;
  class Queue;

  const Options options_;
  const OnEstablished on_established_;
  Certificates certificates_;
  net::Threads threads_;
  std::vector<std::unique_ptr<Queue>> queues_;  ///< One for each thread.
  std::size_t added_ = 0;
};

}  // namespace rookery::server
