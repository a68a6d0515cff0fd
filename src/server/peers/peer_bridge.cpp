#include "server/peers/peer_bridge.hpp"

#include <utility>

namespace rookery::server {

PeerBridge::PeerBridge(net::Loop& core, net::Loop& io, const config::Config& config, std::uint64_t disk_id,
                       PeerLinks::Handlers handlers)
    : shares_loop_(&core == &io),
      handlers_(std::move(handlers)),
      rosters_(core, io, [this](Roster& peers) { links_.set_peers(peers); }),
      outgoing_(core, io, [this](Outgoing& outgoing) { pass_on(outgoing); }),
      incoming_(io, core, [this](Incoming& incoming) { deliver(incoming); }),
      links_(io, config, disk_id, shares_loop_ ? handlers_ : handlers_on_io_thread()) {}

replica::PeerNetwork& PeerBridge::network() {
  if (shares_loop_) return links_;
  return *this;
}

// On the core thread.

void PeerBridge::set_peers(const Roster& peers) { rosters_.send(peers); }

void PeerBridge::send(MemberId to, replica::PeerMessage message) {
  const auto link = known_links_.find(to);
  if (link == known_links_.end()) return;
  link->second->backlog += message.bytes();
  outgoing_.send({to, link->second, std::move(message)});
}

std::size_t PeerBridge::backlog(MemberId to) {
  const auto link = known_links_.find(to);
  return link != known_links_.end() ? link->second->backlog.load() : 0;
}

bool PeerBridge::has_lanes(MemberId to) {
  const auto link = known_links_.find(to);
  return link != known_links_.end() && link->second->has_lanes;
}

void PeerBridge::deliver(Incoming& incoming) {
  switch (incoming.kind) {
    case Incoming::Kind::link_up:
      known_links_[incoming.from] = std::move(incoming.link);
      return handlers_.on_up(incoming.from);
    case Incoming::Kind::link_down:
      known_links_.erase(incoming.from);
      return handlers_.on_down(incoming.from);
    case Incoming::Kind::message:
      known_links_.at(incoming.from)->undelivered -=
          sizeof incoming + incoming.envelope.size() + incoming.attachment.size();
      return handlers_.on_message(incoming.from, incoming.envelope, std::move(incoming.attachment));
  }
}

// On the I/O thread.

PeerLinks::Handlers PeerBridge::handlers_on_io_thread() {
  return {[this](MemberId peer) { incoming_.send({Incoming::Kind::link_up, peer, links_.state_of(peer)}); },
          [this](MemberId peer) { incoming_.send({Incoming::Kind::link_down, peer}); },
          [this](MemberId peer, std::string_view envelope, std::string attachment) {
            links_.state_of(peer)->undelivered += sizeof(Incoming) + envelope.size() + attachment.size();
            incoming_.send({Incoming::Kind::message, peer, nullptr, std::string(envelope), std::move(attachment)});
          }};
}

void PeerBridge::pass_on(Outgoing& outgoing) {
  const std::size_t bytes = outgoing.message.bytes();
  if (links_.state_of(outgoing.to) == outgoing.link) links_.send(outgoing.to, std::move(outgoing.message));
  outgoing.link->backlog -= bytes;  // The link has counted the message itself by now.
}

}  // namespace rookery::server
