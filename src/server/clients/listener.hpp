#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/certificates.hpp"
#include "server/clients/connection_counts.hpp"
#include "server/clients/transport.hpp"

namespace rookery::member {
class Member;
}

namespace rookery::server {

/// The client ports. It accepts connections, and joins the transport of each to a new session in the member.
class Listener {
 public:
  /// Binds the ports, or throws Failure. Clients wait in the kernel's backlog until `start`.
  Listener(net::Loop& loop, const config::Config& config);
  ~Listener();

  /// May be called again after `close_connections`, with the new Member that is made when a snapshot is installed.
  void start(member::Member& member);
  /// Closes all connections without telling the member, which is about to be destroyed.
  void close_connections();

  // HTTP connections borrow from the file descriptors that are set aside for clients, up to three quarters of them.
  bool can_lend_descriptor() const { return has_descriptor() && lent_descriptors_ < descriptors_ / 4 * 3; }
  void lend_descriptor() { ++lent_descriptors_; }
  void take_back_descriptor() { --lent_descriptors_; }

  /// Returns 0 if there is only a secure port.
  std::uint16_t port() const { return plain_ ? plain_->port() : 0; }
  std::optional<std::uint16_t> secure_port() const { return secure_ ? std::optional(secure_->port()) : std::nullopt; }
  /// The ports' addresses for the log, such as "127.0.0.1:2181 and 127.0.0.1:2281 (TLS)".
  const std::string& address() const { return address_; }

 private:
  class Connection;

  std::string listen(std::optional<net::Acceptor>& acceptor, const std::string& host, std::uint16_t port,
                     std::string_view key);
  void admit(net::Socket socket, bool is_secure);
  void remove(Connection& connection);
  bool has_descriptor() const { return counts_.total() + lent_descriptors_ < descriptors_; }

  net::Loop& loop_;
  const config::Config& config_;
  member::Member* member_ = nullptr;
  std::size_t descriptors_;
  std::size_t lent_descriptors_ = 0;
  LogLimit refusals_;

  std::optional<net::Acceptor> plain_;
  std::optional<net::Acceptor> secure_;
  std::optional<Certificates> certificates_;
  std::string address_;

  std::unique_ptr<Transport::Shared> shared_ = std::make_unique<Transport::Shared>();
  ConnectionCounts counts_;
  absl::flat_hash_map<Connection*, std::unique_ptr<Connection>> open_;
  std::vector<std::unique_ptr<Connection>> closed_;  ///< Destroyed later, since they may still be on the call stack.
};

}  // namespace rookery::server
