#include "member/replica/peers.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "member/replica/envelope.hpp"
#include "member/replica/replica.pb.h"
#include "member/replica/status.hpp"

namespace rookery::replica {
namespace {

/// One late echo, for example after a pause, says nothing about the link. So each status raises the estimate of the
/// round trip by at most this much.
constexpr Millis max_round_trip_increase{150};

}  // namespace

bool Peers::admit(MemberId from, const pb::Envelope& envelope, Instant now) {
  Peer& peer = peers_[from];
  const bool has_new_disk = peer.disk != envelope.disk();
  if (has_new_disk) reset(peer, envelope.disk());
  const bool was_ignored = peer.ensemble == envelope.ensemble() && peer.last_heard == Instant();
  peer.ensemble = envelope.ensemble();

  // Raft would take two members with copies of one data folder for one server, and count the vote of either.
  const MemberId owner = owner_of(peer.disk);
  if (!is_foreign(peer) && owner != 0 && owner != from) {
    if (has_new_disk || peer.is_linked) {
      log::error(
          "member {} is ignored: it and member {} have copies of one data folder. Start the one with the copy on an "
          "empty dataDir",
          from, owner);
    }
    reset(peer, envelope.disk());
    return false;
  }

  if (!peer.is_linked) ++revision_;
  peer.is_linked = true;
  if (!is_foreign(peer)) {
    peer.last_heard = now;
    return true;
  }

  peer.last_heard = Instant();
  if (!was_ignored) {
    log::error(
        "member {} belongs to another ensemble ({:016x}, and ours is {:016x}), and is ignored. Correct the "
        "server lines, or start the one whose data is not wanted on an empty dataDir",
        from, envelope.ensemble(), driver_.log().membership().ensemble);
  }
  // Founding needs to know whether the other ensemble has a leader. Release 0.2.0 only says whether it leads itself.
  if (envelope.has_status()) {
    const pb::Status& status = envelope.status();
    peer.condition = read_condition(status);
    peer.has_had_leader |= status.has_condition() ? peer.condition.has_leader() : status.leads();
  }
  return false;
}

void Peers::record_status(MemberId from, const pb::Status& status, Instant now) {
  Peer& peer = peers_.at(from);
  ++revision_;
  const Instant echo = std::min(time_of(status.echo()), now);
  if (status.echo() != 0 && echo > peer.echo)
    peer.round_trip = std::min(now - echo, peer.round_trip + max_round_trip_increase);
  // The log is kept for a peer that has made progress lately. A peer that is up to date needs none kept, and must not
  // look as if it did once it has gone down.
  if (status.applied() >= driver_.log().checkpoint().index) {
    peer.last_progress.reset();
  } else if (status.applied() > peer.applied) {
    peer.last_progress = now;
  }

  peer.status_arrived = now;
  peer.stamp = status.stamp();
  peer.echo = echo;
  peer.term = status.term();
  peer.applied = status.applied();
  peer.zxid = Zxid{status.zxid()};
  peer.forbids_founding = status.forbids_founding();
  peer.condition = read_condition(status);
  peer.supported_ensemble = status.supported_ensemble();
  peer.events_reported_until = echo - Instant::duration(status.unreported_ns());
}

void Peers::on_link_up(MemberId peer) {
  ++links_made_;
  peers_[peer].stamp = 0;  // The peer's machine may have rebooted, which starts its clock again.
}

void Peers::on_link_down(MemberId peer) {
  ++revision_;
  peers_[peer].is_linked = false;
  peers_[peer].stamp = 0;
}

void Peers::add_raft_members() {
  for (const RaftMember& member : driver_.log().membership().members) {
    if (member.id != self_) peers_.try_emplace(member.id);
  }
}

void Peers::reset(Peer& peer, DiskId disk) {
  ++revision_;
  peer = {.disk = disk};
}

void Peers::send(MemberId to, pb::Envelope& envelope, Payload payload) {
  envelope.set_ensemble(driver_.log().membership().ensemble);
  envelope.set_disk(driver_.self());
  if (payload && (payload->size() < min_attachment_bytes || !has_lanes(to))) {
    *attached_field(envelope) = *payload;
    payload.reset();
  }
  network_.send(to, {envelope.SerializeAsString(), lane_of(envelope), std::move(payload)});
}

const Peers::Peer* Peers::find(MemberId member) const {
  const auto found = peers_.find(member);
  return found == peers_.end() ? nullptr : &found->second;
}

const Peers::Peer* Peers::reachable(MemberId member, Instant now) const {
  const Peer* peer = find(member);
  if (peer == nullptr || !peer->is_linked || peer->last_heard == Instant()) return nullptr;
  return now - peer->last_heard < election_timeout ? peer : nullptr;
}

const Peers::Peer* Peers::reachable(const RaftMember& member, Instant now) const {
  const Peer* peer = reachable(member.id, now);
  return peer != nullptr && peer->disk == member.disk ? peer : nullptr;
}

const Peers::Peer* Peers::foreign(MemberId member) const {
  const Peer* peer = find(member);
  return peer != nullptr && is_foreign(*peer) ? peer : nullptr;
}

bool Peers::is_foreign(const Peer& peer) const {
  const std::uint64_t ours = driver_.log().membership().ensemble;
  return ours != 0 && peer.ensemble != 0 && peer.ensemble != ours;
}

MemberId Peers::member_with(DiskId disk) const {
  for (const auto& [id, peer] : peers_) {
    if (peer.disk == disk && peer.is_linked) return id;
  }
  return 0;
}

MemberId Peers::owner_of(DiskId disk) const {
  if (disk == driver_.self()) return self_;
  const RaftMember* member = driver_.log().membership().find(disk);
  return member != nullptr ? member->id : member_with(disk);
}

}  // namespace rookery::replica
