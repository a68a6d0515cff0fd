#pragma once

#include <cstddef>
#include <vector>

#include "cli/drills/context.hpp"

namespace rookery::drills {

/// Many connected clients that share one Runtime, and so two threads. Each client has its own session.
class ClientGroup {
 public:
  /// Connects `wanted` clients, or as many as this process and the server allow. If that is fewer, the report gets a
  /// caveat.
  ClientGroup(Context& context, std::size_t wanted);
  ClientGroup(const ClientGroup&) = delete;
  ~ClientGroup() { close(); }

  const std::vector<Client>& clients() const { return clients_; }
  Traffic traffic() const;

  /// Breaks all the connections from this process to the server at once, including those of other clients.
  void cut() const;
  /// Starts to close all the sessions, without waiting for the replies.
  void close() const;

 private:
  std::size_t fit_to_descriptors(std::size_t wanted);
  // These return false if the server refused some of the clients.
  bool grow_to(std::size_t size, std::size_t at_once);
  bool admit(std::size_t count);

  Context& context_;
  Runtime runtime_;
  std::vector<Client> clients_;
};

}  // namespace rookery::drills
