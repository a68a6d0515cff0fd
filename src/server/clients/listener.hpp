#pragma once

#include <absl/container/node_hash_map.h>

#include <cstdint>
#include <optional>
#include <string>

#include "server/clients/port.hpp"

namespace rookery::member {
class ClientSession;
class Member;
}  // namespace rookery::member

namespace rookery::server {

/// The client ports. It joins the transport of each new connection to a new session in the member.
class Listener {
 public:
  /// Binds the ports, or throws Failure. Clients wait in the kernel's backlog until `start`.
  Listener(Sockets& sockets, const config::Config& config);
  ~Listener();

  /// May be called again after `close_connections`, with the new Member that is made when a snapshot is installed.
  void start(member::Member& member);
  /// Closes all connections without telling the member, which is about to be destroyed. New connections are closed at
  /// once until the next `start`.
  void close_connections();

  /// Returns 0 if there is only a secure port.
  std::uint16_t port() const { return port_; }
  std::optional<std::uint16_t> secure_port() const { return secure_port_; }
  /// The ports' addresses for the log, such as "127.0.0.1:2181 and 127.0.0.1:2281 (TLS)".
  const std::string& address() const { return address_; }

 private:
  /// Stands between a session and its transport, so that the listener knows which links are open.
  class Connection final : public member::Link, public Transport::Reports {
   public:
    Connection(Listener& listener, member::Link& transport)
        : listener_(listener), member_(*listener.member_), transport_(transport) {}
    Connection(const Connection&) = delete;
    ~Connection() = default;

    void open_session(Transports::Arrival arrival);

   private:
    void receive(member::LentInput input) override { transport_.receive(std::move(input)); }
    void send(Buffer output, Instant deadline) override { transport_.send(std::move(output), deadline); }
    void close() override;

    void on_received(Buffer input) override;
    void on_sent(Buffer rest) override;
    void on_writable() override;
    void on_disconnected() override;

    Listener& listener_;
    member::Member& member_;
    member::Link& transport_;
    member::ClientSession* session_ = nullptr;
  };

  Port::Handlers handlers();
  std::uint16_t bind(Port& port, const std::string& host, std::uint16_t number, std::string_view key);
  Transport::Reports* open(member::Link& transport, Transports::Arrival arrival);

  net::Loop& core_;
  const config::Config& config_;
  member::Member* member_ = nullptr;
  bool is_accepting_ = false;
  absl::node_hash_map<member::Link*, Connection> open_;  ///< By their transports.

  std::optional<Port> plain_;
  std::optional<Port> secure_;
  std::uint16_t port_ = 0;
  std::optional<std::uint16_t> secure_port_;
  std::string address_;
};

}  // namespace rookery::server
