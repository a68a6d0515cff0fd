#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "net/threads.hpp"
#include "server/clients/transport.hpp"

namespace rookery::server {

/// The transports of all connections, spread over the I/O threads. The core thread gets a Link to each. Calls in both
/// directions travel in batches, or are direct if there are no I/O threads.
class Transports {
 public:
  /// What the core thread learns about a new connection.
  struct Arrival {
    member::Endpoint peer;
    bool is_encrypted = false;
    std::string certified_subject;
  };
  /// Called on the core thread. Returns where the transport's reports go until the link is closed, or null to close it.
  using OnArrival = std::function<Transport::Reports*(member::Link&, Arrival)>;

  explicit Transports(net::Threads& threads);
  /// The threads must have stopped.
  ~Transports();

  /// Any thread may call this. `on_arrival` must live for as long as the core loop runs.
  void add(std::shared_ptr<ClientSocket> socket, const OnArrival& on_arrival);
  /// Lets the calls that the core thread has made on the links leave, even if its loop has stopped.
  void flush();
  /// Closes every socket at once, and reports nothing. The loops must have stopped for good.
  void close_all();

 private:
  class Connection;
  class Group;

  std::vector<std::unique_ptr<Group>> groups_;  ///< One for each loop.
};

}  // namespace rookery::server
