#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "base/log.hpp"
#include "member/replica/peer_network.hpp"
#include "server/config/config.hpp"
#include "server/peers/peer_connection.hpp"
#include "server/peers/peer_dialler.hpp"
#include "server/peers/peer_port.hpp"

namespace rookery::server {

/// The links to the other members, over TCP.
///
/// A connection comes either from the PeerPort or from the PeerDialler of a listed member. PeerConnection runs the
/// handshake. Of the connections with one member, the handshake picks at most one to be the link. This class owns the
/// port, the diallers and the connections, and keeps the table of links.
///
/// The caller must send something on each link about every 100 ms, because a link that is silent for 5 s is closed.
class PeerLinks final : public replica::PeerNetwork, private PeerConnection::Owner {
 public:
  /// For each member, `on_up` and `on_down` alternate. Messages arrive only after an `on_up` and before its `on_down`.
  struct Handlers {
    std::function<void(MemberId)> on_up;
    std::function<void(MemberId)> on_down;
    std::function<void(MemberId, std::string_view envelope, std::string attachment)> on_message;
  };

  /// Listens at once if `config` lists this member, and dials nobody before `set_peers`. Throws Failure if the port is
  /// taken, if the secret or certificates cannot be loaded, or if there are none and a listed server is not on
  /// loopback.
  PeerLinks(net::Loop& loop, const config::Config& config, std::uint64_t disk_id, Handlers handlers);
  PeerLinks(const PeerLinks&) = delete;
  /// Closes every link without calling a handler.
  ~PeerLinks();

  /// Existing links stay open, even with members that are no longer listed. If `peers` does not list this member, the
  /// peer port keeps its current address.
  void set_peers(const Roster& peers) override;
  /// Any thread may call these two.
  std::string objection_to(const ServerLine& peer) override;
  Millis discovery_time() override;

  void send(MemberId to, replica::PeerMessage message) override;
  std::size_t backlog(MemberId to) override;
  bool has_lanes(MemberId to) override;
  /// Null if there is no link with that member. Each new link has a new state.
  std::shared_ptr<LinkState> state_of(MemberId id) const;

 private:
  PeerConnection::Identity identity() const override { return {self_, disk_, process_, port_.host()}; }
  const ServerLine* listed_line(MemberId id) const override;
  PeerConnection* link_to(MemberId id) const override;
  bool has_room_for_link() const override;
  void on_linked(PeerConnection& link) override;
  void on_message(MemberId from, std::string_view envelope, std::string attachment) override {
    handlers_.on_message(from, envelope, std::move(attachment));
  }
  void on_unlinked(MemberId id, bool was_stable, const std::string& reason) override;
  void on_dial_failed(MemberId id, PeerChannel::Ending ending, const std::string& reason) override;
  void warn(bool is_member, const std::string& message) override;

  PeerDialler* dialler_of(MemberId id) const;
  void add_dialler(const ServerLine& line);
  void accept(net::Socket socket);
  PeerConnection& add_connection(net::Socket socket, std::optional<MemberId> dialled);
  void schedule_tick();
  void on_tick();

  net::Loop& loop_;
  const MemberId self_;
  const std::uint64_t disk_;
  const std::uint64_t process_;
  const std::size_t max_message_bytes_;
  const Handlers handlers_;
  PeerSecurity security_;
  /// Warnings about unidentified connections have their own limit, so that they cannot crowd out those about members.
  WarningLimiter stranger_warnings_;
  WarningLimiter member_warnings_;
  LogLimit link_log_limit_;

  /// Oldest first. A connection may close itself from inside one of its own functions, so a closed one is not destroyed
  /// until the next tick or the next accepted connection.
  std::list<std::unique_ptr<PeerConnection>> connections_;
  std::map<MemberId, PeerConnection*> links_;
  /// Must come after `connections_`, because a dialler closes its connection when it is destroyed.
  std::map<MemberId, std::unique_ptr<PeerDialler>> diallers_;
  PeerPort port_;
  std::optional<net::Timer> ticker_;  ///< Runs only while there are connections.
};

}  // namespace rookery::server
