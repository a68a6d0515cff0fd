#include "replica/peers.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "replica/replica.pb.h"

namespace rookery::replica {
namespace {

/// Clients stay through an election by timeout, which can take two of them.
constexpr Millis election_grace = 3 * election_timeout;

}  // namespace

bool Peers::admit(MemberId from, const pb::Envelope& envelope, Instant now) {
  Peer& peer = peers_[from];
  const bool is_new_disk = peer.disk != envelope.disk();
  if (is_new_disk) peer = {.disk = envelope.disk()};
  const std::uint64_t ours = driver_.log().membership().ensemble;
  const bool is_foreign = ours != 0 && envelope.ensemble() != 0 && envelope.ensemble() != ours;
  // Raft would take two members with copies of one folder for one, and count the votes of either.
  const Membership::Holder* holder = driver_.log().membership().find(peer.disk);
  const MemberId owner = peer.disk == driver_.self() ? self_
                         : holder != nullptr         ? holder->member
                                                     : member_with(peer.disk);
  if (!is_foreign && owner != 0 && owner != from) {
    if (is_new_disk || peer.is_linked) {
      log::error(
          "member {} is ignored: it and member {} have copies of one data folder. Start the one with the copy on an "
          "empty dataDir",
          from, owner);
    }
    peer = {.disk = envelope.disk()};
    return false;
  }
  if (is_foreign && (peer.ensemble != envelope.ensemble() || peer.heard != Instant())) {
    log::error(
        "member {} belongs to another ensemble ({:016x}, and ours is {:016x}), and is ignored. Correct the "
        "server lines, or start the one whose data is not wanted on an empty dataDir",
        from, envelope.ensemble(), ours);
  }
  peer.ensemble = envelope.ensemble();
  peer.is_linked = true;
  peer.heard = is_foreign ? Instant() : now;
  return !is_foreign;
}

void Peers::on_status(MemberId from, const pb::Status& status, Instant now) {
  Peer& peer = peers_.at(from);
  if (status.stamp() < peer.stamp) return;
  const bool is_first = std::exchange(peer.stamp, status.stamp()) == 0;
  peer.echo = std::min(time_of(status.echo()), now);
  peer.term = status.term();
  peer.applied = status.applied();
  peer.zxid = Zxid{status.zxid()};
  peer.sees_data = status.sees_data();
  if (is_first) send_status(from, now);
  if (!status.leads() || status.term() < driver_.term()) return;

  if (status.replicates_to() && status.echo() != 0) contact_ = std::max(contact_.value_or(peer.echo), peer.echo);
  const bool is_unlisted = !status.lists() && !status.replicates_to();
  if (std::exchange(was_told_unlisted_, is_unlisted) != is_unlisted && is_unlisted) {
    log::warning(
        "member {} is not listed in the ensemble, and serves no clients. Stop it, or add it with `rookery members "
        "--add`",
        self_);
  }
}

void Peers::on_link_up(MemberId peer, Instant now) {
  ++links_made_;
  peers_[peer].stamp = 0;
  send_status(peer, now);
}

void Peers::on_link_down(MemberId peer) {
  peers_[peer].is_linked = false;
  peers_[peer].stamp = 0;
}

void Peers::tick(Instant now) {
  const std::pair status(driver_.term(), leads(now));
  if (status.second) contact_ = majority_echo(now);
  // A link that comes back must not revive a quorum that has lapsed: only a leader can.
  if (!has_quorum(now)) contact_.reset();
  if (std::exchange(announced_, status) == status && now < next_status_) return;
  next_status_ = now + heartbeat_interval;
  // After installing a snapshot we know nothing of the links that are up, and the other end may be in the same case.
  for (const Membership::Holder& holder : driver_.log().membership().holders) {
    if (holder.member != self_) peers_.try_emplace(holder.member);
  }
  for (const auto& [id, peer] : peers_) send_status(id, now);
}

void Peers::send_status(MemberId to, Instant now) {
  const Peer& peer = peers_.at(to);
  pb::Envelope envelope;
  pb::Status& status = *envelope.mutable_status();
  status.set_stamp(stamp_of(now));
  status.set_echo(peer.stamp);
  status.set_term(driver_.term());
  status.set_leads(leads(now));
  status.set_replicates_to(driver_.log().membership().find(peer.disk) != nullptr);
  status.set_lists(find_line(machine_.roster(), to) != nullptr || driver_.applied().term != driver_.term() ||
                   machine_.ensemble() != driver_.log().membership().ensemble);  // It may be, for all we know yet.
  status.set_applied(std::min(driver_.applied().index, driver_.log().durable()));
  status.set_zxid(to_int(machine_.last_zxid()));
  status.set_sees_data(member_with_data(now) != 0);
  send(to, envelope);
}

void Peers::send(MemberId to, pb::Envelope& envelope) {
  envelope.set_ensemble(driver_.log().membership().ensemble);
  envelope.set_disk(driver_.self());
  network_.send(to, envelope.SerializeAsString());
}

const Peers::Peer* Peers::reachable(MemberId member, Instant now) const {
  const auto found = peers_.find(member);
  if (found == peers_.end()) return nullptr;
  const Peer& peer = found->second;
  return peer.is_linked && peer.heard != Instant() && now - peer.heard < election_timeout ? &peer : nullptr;
}

bool Peers::is_reachable(const Membership::Holder& holder, Instant now) const {
  const Peer* peer = reachable(holder.member, now);
  return holder.disk == driver_.self() || (peer != nullptr && peer->disk == holder.disk);
}

MemberId Peers::member_with_data(Instant now) const {
  for (const auto& [id, peer] : peers_) {
    if (peer.ensemble != 0 && reachable(id, now) != nullptr) return id;
  }
  return 0;
}

MemberId Peers::member_with(DiskId disk) const {
  for (const auto& [id, peer] : peers_) {
    if (peer.disk == disk && peer.is_linked) return id;
  }
  return 0;
}

/// A later leader needs a majority in a later term, so none was elected before this time.
Instant Peers::majority_echo(Instant now) const {
  const Membership& membership = driver_.log().membership();
  const auto echo_of = [&](const Membership::Holder& holder) {
    if (holder.disk == driver_.self()) return now;
    const auto peer = peers_.find(holder.member);
    const bool counts = peer != peers_.end() && peer->second.disk == holder.disk && peer->second.term == driver_.term();
    return counts ? peer->second.echo : Instant::min();
  };
  Instant best = Instant::min();
  for (const Membership::Holder& candidate : membership.holders) {
    const Instant echo = echo_of(candidate);
    const auto is_as_late = [&](const Membership::Holder& holder) { return holder.votes && echo_of(holder) >= echo; };
    if (echo > best &&
        static_cast<std::size_t>(std::ranges::count_if(membership.holders, is_as_late)) >= membership.majority())
      best = echo;
  }
  return best;
}

bool Peers::leads(Instant now) const { return driver_.is_leader() && majority_echo(now) > now - election_timeout; }

bool Peers::has_quorum(Instant now) const {
  if (leads(now)) return true;
  if (!contact_) return false;
  const Membership& membership = driver_.log().membership();
  const std::size_t linked = std::ranges::count_if(membership.holders, [this](const Membership::Holder& holder) {
    return holder.votes && (holder.disk == driver_.self() || member_with(holder.disk) != 0);
  });
  // With most links closed there is no election to wait for.
  return now - *contact_ < (linked >= membership.majority() ? election_grace : election_timeout);
}

}  // namespace rookery::replica
