#include "member/replica/quorum.hpp"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <functional>

#include "base/check.hpp"
#include "member/replica/replica.pb.h"
#include "member/replica/status.hpp"

namespace rookery::replica {
namespace {

/// A member that has lost its leader goes on serving for this long, so that its clients stay through an election.
constexpr Millis election_grace = 3 * election_timeout;
static_assert(election_grace > 2 * election_timeout, "A follower may wait two election timeouts before it campaigns.");

/// Round trips up to this long leave the election timeout as it is.
constexpr Millis usual_round_trip{300};
static_assert(usual_round_trip > heartbeat_interval, "A round trip includes up to one heartbeat interval of waiting.");
constexpr Millis max_slow_link_allowance{4'000};

}  // namespace

void Quorum::on_leader_status(const pb::Status& status, Instant now) {
  if (!status.replicates_to() || status.echo() == 0) return;
  contact_ = std::max(contact_.value_or(Instant::min()), valid_as_of(status, now));
}

void Quorum::tick(Instant now) {
  if (leads_with_majority(now)) contact_ = majority_echo(now);
  if (contact_) last_contact_ = *contact_;
  // `has_quorum` allows more time while a majority is linked. Forgetting the contact keeps a link that comes back from
  // restoring a lost quorum. Only word from a leader may do that.
  if (!has_quorum(now)) contact_.reset();
}

bool Quorum::leads_with_majority(Instant now) const {
  return driver_.is_leader() && majority_echo(now) > now - driver_.current_election_timeout();
}

bool Quorum::has_quorum(Instant now) const {
  if (leads_with_majority(now)) return true;
  if (!contact_ || has_missed_election(now)) return false;
  // Without links to a majority, this member cannot take part in an election, so it does not wait for one.
  const Millis grace = is_linked_to_majority() ? election_grace : election_timeout;
  return now - *contact_ < grace + driver_.slow_link_allowance();
}

/// Another member is in touch with the leader of a later term, and this member is in touch with no leader. So the
/// election is over, and waiting for it would gain nothing.
bool Quorum::has_missed_election(Instant now) const {
  return !is_in_touch(now) && std::ranges::any_of(peers_.all(), [&](const auto& entry) {
    const Peers::Peer* peer = peers_.reachable(entry.first, now);
    return peer != nullptr && peer->term > driver_.term() && peer->condition.is_in_touch;
  });
}

bool Quorum::is_linked_to_majority() const {
  return driver_.log().membership().has_majority(
      [this](const RaftMember& voter) { return voter.disk == driver_.self() || peers_.member_with(voter.disk) != 0; });
}

bool Quorum::hears_majority(Instant now) const {
  return driver_.log().membership().has_majority(
      [&](const RaftMember& voter) { return peers_.is_reachable(voter, now); });
}

const Quorum::Measures& Quorum::measures() const {
  const Inputs inputs(peers_.revision(), driver_.log().membership_revision(), driver_.term());
  if (inputs != measured_inputs_) {
    measured_inputs_ = inputs;
    measures_ = {measure_majority_echo(), measure_slow_link_allowance()};
  }
#ifndef NDEBUG
  // A change of an input that no revision counts would leave a stale lease. Debug builds look for that mistake.
  ROOKERY_CHECK(measures_.majority_echo == measure_majority_echo());
  ROOKERY_CHECK(measures_.slow_link_allowance == measure_slow_link_allowance());
#endif
  return measures_;
}

Instant Quorum::measure_majority_echo() const {
  const Membership& membership = driver_.log().membership();
  absl::InlinedVector<Instant, 8> echoes;
  for (const RaftMember& member : membership.members) {
    if (!member.is_voter) continue;
    const Peers::Peer* peer = peers_.find(member.id);
    if (member.disk == driver_.self()) {
      echoes.push_back(Instant::max());
    } else if (peer != nullptr && peer->disk == member.disk && peer->term == driver_.term()) {
      echoes.push_back(peer->echo);
    }
  }
  if (echoes.size() < membership.majority()) return Instant::min();
  std::ranges::sort(echoes, std::greater());
  return echoes[membership.majority() - 1];
}

/// Only the quickest majority counts, so that one member on a slow link does not delay the failover of the others.
Millis Quorum::measure_slow_link_allowance() const {
  const Membership& membership = driver_.log().membership();
  absl::InlinedVector<Instant::duration, 8> round_trips;
  for (const RaftMember& member : membership.members) {
    if (!member.is_voter) continue;
    if (member.disk == driver_.self()) {
      round_trips.push_back(Instant::duration::zero());
    } else if (const MemberId id = peers_.member_with(member.disk); id != 0) {
      round_trips.push_back(peers_.all().at(id).round_trip);
    }
  }
  if (round_trips.size() < membership.majority()) return {};
  std::ranges::sort(round_trips);
  // Rounding to whole heartbeat intervals keeps the election timeout from changing with every status.
  const Millis excess =
      (round_trips[membership.majority() - 1] - usual_round_trip) / heartbeat_interval * heartbeat_interval;
  // An election takes two round trips: one for the pre-vote and one for the vote.
  return std::clamp(2 * excess, Millis(0), max_slow_link_allowance);
}

}  // namespace rookery::replica
