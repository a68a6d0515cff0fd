#pragma once

#include <deque>
#include <memory>

#include "server/clients/client_socket.hpp"

namespace rookery::server {

/// Closes the sockets of one loop, a few in each pass. Closing a socket takes as long as two requests, and thousands
/// may have to be closed at once.
class Closer {
 public:
  /// The loop must not run after the closer is destroyed.
  explicit Closer(net::Loop& loop) : loop_(loop) {}

  /// No event of the socket is reported after this.
  void close(std::shared_ptr<ClientSocket> socket);
  /// Closes every socket that is still waiting.
  void finish();

 private:
  void close_next();
  void close_share();

  net::Loop& loop_;
  std::deque<std::shared_ptr<ClientSocket>> waiting_;
  std::size_t closed_in_pass_ = 0;
};

}  // namespace rookery::server
