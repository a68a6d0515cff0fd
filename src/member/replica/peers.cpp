#include "member/replica/peers.hpp"

#include <absl/container/inlined_vector.h>

#include <algorithm>

#include "base/log.hpp"
#include "member/replica/replica.pb.h"

namespace rookery::replica {
namespace {

/// Clients stay through an election by timeout, which can take two of them.
constexpr Millis election_grace = 3 * election_timeout;
/// A measured round trip up to this long leaves the election timeout as it is.
constexpr Millis usual_round_trip{300};
constexpr Millis longest_slow_link_allowance{4'000};
/// One late stamp, as after a pause, says nothing about the link, so the estimate grows by at most this much a stamp.
constexpr Millis round_trip_step{150};

Condition condition_in(const pb::Status& status) {
  const pb::Status::Condition& sent = status.condition();
  return {static_cast<Readiness>(sent.readiness()),
          static_cast<Ailment>(sent.ailment()),
          sent.is_strained(),
          sent.has_slow_log(),
          sent.is_lagging(),
          sent.is_in_touch()};
}

void put(const Condition& condition, pb::Status::Condition& sent) {
  sent.set_readiness(static_cast<std::uint32_t>(condition.readiness));
  sent.set_ailment(static_cast<std::uint32_t>(condition.ailment));
  sent.set_is_strained(condition.is_strained);
  sent.set_has_slow_log(condition.has_slow_log);
  sent.set_is_lagging(condition.is_lagging);
  sent.set_is_in_touch(condition.is_in_touch);
}

}  // namespace

Instant vouched_time(const pb::Status& status, Instant now) {
  return std::min(time_of(status.echo()), now) - Instant::duration(status.unvouched_ns());
}

bool Peers::admit(MemberId from, const pb::Envelope& envelope, Instant now) {
  Peer& peer = peers_[from];
  const bool is_new_disk = peer.disk != envelope.disk();
  if (is_new_disk) peer = {.disk = envelope.disk()};
  const bool was_known = peer.ensemble == envelope.ensemble() && peer.heard == Instant();
  peer.ensemble = envelope.ensemble();
  const bool is_foreign = Peers::is_foreign(peer);
  // Raft would take two members with copies of one folder for one, and count the votes of either.
  const RaftMember* holder = driver_.log().membership().find(peer.disk);
  const MemberId owner = peer.disk == driver_.self() ? self_ : holder != nullptr ? holder->id : member_with(peer.disk);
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
  if (is_foreign && !was_known) {
    log::error(
        "member {} belongs to another ensemble ({:016x}, and ours is {:016x}), and is ignored. Correct the "
        "server lines, or start the one whose data is not wanted on an empty dataDir",
        from, envelope.ensemble(), driver_.log().membership().ensemble);
  }
  peer.is_linked = true;
  peer.heard = is_foreign ? Instant() : now;
  if (is_foreign && envelope.has_status()) {
    const pb::Status& status = envelope.status();
    peer.condition = condition_in(status);
    peer.has_had_leader |= status.has_condition() ? peer.condition.has_leader() : status.leads();
  }
  return !is_foreign;
}

void Peers::on_status(MemberId from, const pb::Status& status, Instant now) {
  Peer& peer = peers_.at(from);
  if (status.stamp() < peer.stamp) return;
  const bool is_first = std::exchange(peer.stamp, status.stamp()) == 0;
  const Instant echo = std::min(time_of(status.echo()), now);
  if (status.echo() != 0 && echo > peer.echo) peer.round_trip = std::min(now - echo, peer.round_trip + round_trip_step);
  peer.echo = echo;
  peer.term = status.term();
  // A member that is up to date needs nothing kept for it, and must not seem to once it has gone down.
  if (status.applied() >= driver_.log().checkpoint().index) {
    peer.progressed.reset();
  } else if (status.applied() > peer.applied) {
    peer.progressed = now;
  }
  peer.applied = status.applied();
  peer.zxid = Zxid{status.zxid()};
  peer.forbids_founding = status.forbids_founding();
  peer.condition = condition_in(status);
  peer.supports = status.supports();
  peer.status_arrived = now;
  peer.events_reported = peer.echo - Instant::duration(status.unreported_ns());
  if (is_first) send_status(from, now);
  if (!status.leads() || status.term() < driver_.term()) return;

  if (status.replicates_to() && status.echo() != 0)
    contact_ = std::max(contact_.value_or(Instant::min()), vouched_time(status, now));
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

void Peers::review_contact(Instant now) {
  if (leads(now)) contact_ = majority_echo(now);
  last_contact_ = contact_.value_or(last_contact_);
  // A link that comes back must not revive a quorum that has lapsed: only a leader can.
  if (!has_quorum(now)) contact_.reset();
}

void Peers::tick(const Condition& condition, Instant now) {
  condition_ = condition;
  const std::tuple status(driver_.term(), leads(now), condition, supported_);
  if (status == announced_ && now < next_status_) return;
  announced_ = status;
  next_status_ = now + heartbeat_interval;
  // After installing a snapshot we know nothing of the links that are up, and the other end may be in the same case.
  for (const RaftMember& holder : driver_.log().membership().members) {
    if (holder.id != self_) peers_.try_emplace(holder.id);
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
  if (status.leads()) status.set_unvouched_ns((now - std::min(now, vouches_until(now))).count());
  status.set_replicates_to(driver_.log().membership().find(peer.disk) != nullptr);
  status.set_lists(find_line(machine_.roster(), to) != nullptr || driver_.applied().term != driver_.term() ||
                   machine_.ensemble() != driver_.log().membership().ensemble);  // It may be, for all we know yet.
  status.set_applied(std::min(driver_.applied().index, driver_.log().durable()));
  status.set_zxid(to_int(machine_.last_zxid()));
  status.set_forbids_founding(forbids_founding(now));
  put(condition_, *status.mutable_condition());
  if (driver_.has_committed_own_term()) status.set_commit(driver_.committed());
  status.set_supports(supported_);
  status.set_unreported_ns((now - unreported_since_.value_or(now)).count());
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

const Peers::Peer* Peers::reachable(const RaftMember& holder, Instant now) const {
  const Peer* peer = reachable(holder.id, now);
  return peer != nullptr && peer->disk == holder.disk ? peer : nullptr;
}

bool Peers::is_foreign(const Peer& peer) const {
  const std::uint64_t ours = driver_.log().membership().ensemble;
  return ours != 0 && peer.ensemble != 0 && peer.ensemble != ours;
}

bool Peers::forbids_founding(Instant now) const {
  return !may_found_ || std::ranges::any_of(peers_, [&](const auto& entry) {
    return entry.second.ensemble != 0 && reachable(entry.first, now) != nullptr;
  });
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
  const auto echo_of = [&](const RaftMember& holder) {
    if (holder.disk == driver_.self()) return now;
    const auto peer = peers_.find(holder.id);
    const bool counts = peer != peers_.end() && peer->second.disk == holder.disk && peer->second.term == driver_.term();
    return counts ? peer->second.echo : Instant::min();
  };
  Instant best = Instant::min();
  for (const RaftMember& candidate : membership.members) {
    const Instant echo = echo_of(candidate);
    const auto is_as_late = [&](const RaftMember& holder) { return holder.is_voter && echo_of(holder) >= echo; };
    if (echo > best &&
        static_cast<std::size_t>(std::ranges::count_if(membership.members, is_as_late)) >= membership.majority())
      best = echo;
  }
  return best;
}

bool Peers::leads(Instant now) const {
  return driver_.is_leader() && majority_echo(now) > now - driver_.current_election_timeout();
}

Instant Peers::vouches_until(Instant now) const { return majority_echo(now) + leader_lease; }

bool Peers::is_linked_to_majority() const {
  const Membership& membership = driver_.log().membership();
  const std::size_t linked = std::ranges::count_if(membership.members, [this](const RaftMember& holder) {
    return holder.is_voter && (holder.disk == driver_.self() || member_with(holder.disk) != 0);
  });
  return linked >= membership.majority();
}

bool Peers::hears_majority(Instant now) const {
  const Membership& membership = driver_.log().membership();
  const std::size_t heard = std::ranges::count_if(
      membership.members, [&](const RaftMember& holder) { return holder.is_voter && is_reachable(holder, now); });
  return heard >= membership.majority();
}

/// Only the quickest majority counts, so one member on a slow link does not delay the failover of the others.
Millis Peers::slow_link_allowance() const {
  const Membership& membership = driver_.log().membership();
  absl::InlinedVector<Instant::duration, 8> round_trips;
  for (const RaftMember& holder : membership.members) {
    if (!holder.is_voter) continue;
    if (holder.disk == driver_.self()) {
      round_trips.emplace_back();
    } else if (const MemberId member = member_with(holder.disk); member != 0) {
      round_trips.push_back(peers_.at(member).round_trip);
    }
  }
  if (round_trips.size() < membership.majority()) return {};
  std::ranges::sort(round_trips);
  // Whole heartbeat intervals keep the timeout from changing with every stamp.
  const Millis excess =
      (round_trips[membership.majority() - 1] - usual_round_trip) / heartbeat_interval * heartbeat_interval;
  return std::clamp(2 * excess, Millis(0), longest_slow_link_allowance);
}

/// The election that we would wait for is over: another member is in touch with a later leader, and we are not.
bool Peers::is_left_behind(Instant now) const {
  return !is_in_touch(now) && std::ranges::any_of(peers_, [&](const auto& entry) {
    const Peer* peer = reachable(entry.first, now);
    return peer != nullptr && peer->term > driver_.term() && peer->condition.is_in_touch;
  });
}

bool Peers::has_quorum(Instant now) const {
  if (leads(now)) return true;
  if (!contact_ || is_left_behind(now)) return false;
  // With most links closed there is no election to wait for.
  return now - *contact_ <
         (is_linked_to_majority() ? election_grace : election_timeout) + driver_.slow_link_allowance();
}

}  // namespace rookery::replica
