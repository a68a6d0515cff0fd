#pragma once

#include <map>
#include <memory>
#include <string>

#include "net/mailbox.hpp"
#include "server/peers/peer_links.hpp"

namespace rookery::server {

/// Runs the PeerLinks on an I/O thread, and stands in for them on the core thread. Messages cross between the two
/// threads in batches, and their attachments are not copied.
///
/// If `core` and `io` are the same loop, the member and the links call each other directly.
class PeerBridge final : private replica::PeerNetwork {
 public:
  /// The handlers are called on `core`. The thread of `io` must not be running while the bridge is made or destroyed.
  /// Throws as PeerLinks does.
  PeerBridge(net::Loop& core, net::Loop& io, const config::Config& config, std::uint64_t disk_id,
             PeerLinks::Handlers handlers);

  /// For the core thread.
  replica::PeerNetwork& network();

 private:
  struct Outgoing {
    MemberId to = 0;
    std::shared_ptr<LinkState> link;  ///< The message is dropped if this link has ended by the time that it is sent.
    replica::PeerMessage message;
  };
  struct Incoming {
    enum class Kind { link_up, link_down, message };

    Kind kind = Kind::message;
    MemberId from = 0;
    std::shared_ptr<LinkState> link;  ///< Set for `link_up`.
    std::string envelope;
    std::string attachment;
  };

  // On the core thread.
  void set_peers(const Roster& peers) override;
  std::string objection_to(const ServerLine& peer) override { return links_.objection_to(peer); }
  Millis discovery_time() override { return links_.discovery_time(); }
  void send(MemberId to, replica::PeerMessage message) override;
  std::size_t backlog(MemberId to) override;
  bool has_lanes(MemberId to) override;
  void deliver(Incoming& incoming);

  // On the I/O thread.
  PeerLinks::Handlers handlers_on_io_thread();
  void pass_on(Outgoing& outgoing);

  const bool shares_loop_;
  const PeerLinks::Handlers handlers_;
  std::map<MemberId, std::shared_ptr<LinkState>> known_links_;  ///< The links that the member has been told are up.
  net::Mailbox<Roster> rosters_;
  net::Mailbox<Outgoing> outgoing_;
  net::Mailbox<Incoming> incoming_;
  PeerLinks links_;
};

}  // namespace rookery::server
