#include "server/peers/peer_links.hpp"

#include <algorithm>
#include <random>

#include "base/check.hpp"
#include "base/clock.hpp"
#include "base/limits.hpp"

namespace rookery::server {
namespace {

/// Bounds the accepted connections that are not yet links. When one more arrives, the oldest is closed.
constexpr std::ptrdiff_t max_pending_accepts = 32;
constexpr std::size_t max_links = 256;
/// A message between members may be this much larger than jute.maxbuffer.
constexpr std::size_t message_overhead_bytes = 4 * limits::mib;

std::uint64_t random_number() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>()(source);
}

}  // namespace

PeerLinks::PeerLinks(net::Loop& loop, const config::Config& config, std::uint64_t disk_id, Handlers handlers)
    : loop_(loop),
      self_(config.settings.member),
      disk_(disk_id),
      process_(random_number()),
      max_message_bytes_(config.settings.max_request_bytes + message_overhead_bytes),
      handlers_(std::move(handlers)),
      security_(loop, config),
      port_(loop, config, security_, [this](net::Socket socket) { accept(std::move(socket)); }) {}

PeerLinks::~PeerLinks() = default;

// The interface for the replica.

void PeerLinks::set_peers(const Roster& peers) {
  std::erase_if(diallers_, [&](const auto& entry) {
    const ServerLine& old_line = entry.second->line();
    const ServerLine* new_line = find_line(peers, old_line.id);
    return new_line == nullptr || new_line->host != old_line.host || new_line->peer_port != old_line.peer_port;
  });
  for (const ServerLine& line : peers) {
    if (line.id == self_) {
      port_.move_to(line);
    } else if (!diallers_.contains(line.id)) {
      add_dialler(line);
    }
  }
}

std::string PeerLinks::objection_to(const ServerLine& peer) { return security_.objection_to(peer.host); }

/// Another member may have started an attempt just before this one began to listen, and that attempt must time out
/// first. Unencrypted links are all on loopback, where such an attempt fails at once.
Millis PeerLinks::discovery_time() {
  return 2 * PeerDialler::max_retry_delay + (security_.is_encrypted() ? PeerConnection::connect_timeout : Millis(0));
}

void PeerLinks::send(MemberId to, replica::PeerMessage message) {
  if (PeerConnection* link = link_to(to)) link->send_message(std::move(message));
}

std::size_t PeerLinks::backlog(MemberId to) {
  const PeerConnection* link = link_to(to);
  return link != nullptr ? link->state()->backlog.load() : 0;
}

bool PeerLinks::has_lanes(MemberId to) {
  const PeerConnection* link = link_to(to);
  return link != nullptr && link->state()->has_lanes;
}

std::shared_ptr<LinkState> PeerLinks::state_of(MemberId id) const {
  const PeerConnection* link = link_to(id);
  return link != nullptr ? link->state() : nullptr;
}

// Making connections.

PeerDialler* PeerLinks::dialler_of(MemberId id) const {
  const auto found = diallers_.find(id);
  return found == diallers_.end() ? nullptr : found->second.get();
}

void PeerLinks::add_dialler(const ServerLine& line) {
  const auto connect = [this, id = line.id](net::Socket socket) -> PeerChannel& {
    return add_connection(std::move(socket), id);
  };
  std::unique_ptr<PeerDialler>& dialler = diallers_[line.id];
  dialler = std::make_unique<PeerDialler>(loop_, security_, member_warnings_, line, connect);
  if (link_to(line.id) == nullptr) dialler->dial();
}

void PeerLinks::accept(net::Socket socket) {
  if (const std::string objection = security_.objection_to(socket.remote_address()); !objection.empty())
    return stranger_warnings_.warn(fmt::format("refusing a connection to the peer port: {}", objection));
  std::erase_if(connections_, std::mem_fn(&PeerConnection::is_closed));
  if (std::ranges::count_if(connections_, &PeerConnection::is_pending_accept) >= max_pending_accepts)
    connections_.erase(std::ranges::find_if(connections_, &PeerConnection::is_pending_accept));
  add_connection(std::move(socket), std::nullopt);
}

PeerConnection& PeerLinks::add_connection(net::Socket socket, std::optional<MemberId> dialled) {
  if (!ticker_) schedule_tick();
  PeerConnection::Owner& owner = *this;
  return *connections_.emplace_back(
      std::make_unique<PeerConnection>(owner, loop_, security_, max_message_bytes_, std::move(socket), dialled));
}

void PeerLinks::schedule_tick() {
  ticker_.emplace(loop_, PeerConnection::tick_interval, [this] { on_tick(); });
}

void PeerLinks::on_tick() {
  for (const auto& connection : connections_) {
    if (!connection->is_closed()) connection->on_tick();
  }
  std::erase_if(connections_, std::mem_fn(&PeerConnection::is_closed));
  ticker_.reset();
  if (!connections_.empty()) schedule_tick();
}

// The interface for the connections.

const ServerLine* PeerLinks::listed_line(MemberId id) const {
  const PeerDialler* dialler = dialler_of(id);
  return dialler != nullptr ? &dialler->line() : nullptr;
}

PeerConnection* PeerLinks::link_to(MemberId id) const {
  const auto found = links_.find(id);
  return found == links_.end() ? nullptr : found->second;
}

bool PeerLinks::has_room_for_link() const { return links_.size() < max_links; }

void PeerLinks::on_linked(PeerConnection& link) {
  const MemberId id = link.peer();
  ROOKERY_CHECK(!links_.contains(id));
  links_[id] = &link;
  if (PeerDialler* dialler = dialler_of(id)) dialler->on_linked(link);
  if (link_log_limit_.allows(current_time())) log::info("linked with member {} at {}", id, link.remote_address());
  handlers_.on_up(id);
}

void PeerLinks::on_unlinked(MemberId id, bool was_stable, const std::string& reason) {
  links_.erase(id);
  if (PeerDialler* dialler = dialler_of(id)) dialler->on_unlinked(was_stable);
  handlers_.on_down(id);
  if (link_log_limit_.allows(current_time())) log::warning("lost the link with member {}: {}", id, reason);
}

void PeerLinks::on_dial_failed(MemberId id, PeerChannel::Ending ending, const std::string& reason) {
  // A dialler closes its attempt when it is destroyed, and a closed connection reports nothing.
  ROOKERY_CHECK(diallers_.contains(id));
  dialler_of(id)->on_failed(ending, reason);
}

void PeerLinks::warn(bool is_member, const std::string& message) {
  (is_member ? member_warnings_ : stranger_warnings_).warn(message);
}

}  // namespace rookery::server
