#pragma once

#include <optional>
#include <tuple>

#include "member/replica/peers.hpp"

namespace rookery::replica {

/// A leader may confirm sessions for this long after a majority has last answered it. The next leader adds the same
/// time to every session's lease. That is safe only if all members use the same value, so it does not adapt to slow
/// links.
inline constexpr Millis leader_lease{1'000};
static_assert(leader_lease > 2 * heartbeat_interval, "An echo can be two heartbeat intervals old on a perfect link.");

/// Works out whether this member is in contact with a majority: directly if it leads, and otherwise through the leader.
///
/// Contact is proved by echoes, and not by the time at which a message arrives. Each status carries a stamp from the
/// sender's clock, and echoes the receiver's latest stamp. An echo proves that the peer was running after the time of
/// that stamp. So a member that resumes after a pause is not fooled by the old messages that wait in its sockets.
class Quorum {
 public:
  Quorum(const Driver& driver, const Peers& peers) : driver_(driver), peers_(peers) {}

  /// Takes a status from a leader whose term is at least ours.
  void on_leader_status(const pb::Status& status, Instant now);
  /// Records a leader's own contact with its majority, and notices when the quorum has been lost.
  void tick(Instant now);

  /// This member leads, and a majority has answered it within the election timeout.
  bool leads_with_majority(Instant now) const;
  /// For a leader: when its lease ends. Any later leader lets each session live for a full timeout from this time. The
  /// time is in the future, unless a round trip to the majority takes nearly all of `leader_lease`.
  Instant lease_end(Instant now) const { return majority_echo(now) + leader_lease; }
  /// How long ago the lease ended, or zero if it is running. `leads_with_majority` must be true.
  Instant::duration time_past_lease(Instant now) const { return now - std::min(now, lease_end(now)); }

  /// The last contact is less than `leader_lease` ago.
  bool is_in_touch(Instant now) const { return contact_ && now - *contact_ < leader_lease; }
  /// The last contact is recent enough to go on serving, if time is allowed for an election.
  bool has_quorum(Instant now) const;
  /// The latest time at which a leader with a majority is known to have heard from this member, however long ago.
  Instant last_contact() const { return last_contact_; }

  /// This member and the voters with which it has links are a majority. The links may be silent.
  bool is_linked_to_majority() const;
  /// This member and the voters that it can reach are a majority.
  bool hears_majority(Instant now) const;
  /// The time to add to the election timeout, so that an election fits into it on the present links.
  Millis slow_link_allowance() const { return measures().slow_link_allowance; }

 private:
  /// The values that depend only on the table of peers, the membership and the term. They are needed several times in
  /// each turn, but change only about ten times a second for each peer, so they are cached.
  struct Measures {
    Instant majority_echo;  ///< Counts our own echo as `Instant::max()`.
    Millis slow_link_allowance{};
  };
  /// The revision of the peers, the revision of the membership, and the term.
  using Inputs = std::tuple<std::uint64_t, std::uint64_t, Term>;

  const Measures& measures() const;
  Instant measure_majority_echo() const;
  Millis measure_slow_link_allowance() const;
  /// The latest time at which a majority is known to have still been in our term. A later leader needs the vote of one
  /// of those members, so none was elected before this time.
  Instant majority_echo(Instant now) const { return std::min(measures().majority_echo, now); }
  bool has_missed_election(Instant now) const;

  const Driver& driver_;
  const Peers& peers_;

  std::optional<Instant> contact_;  ///< The last contact, until the quorum is lost.
  Instant last_contact_;
  mutable std::optional<Inputs> measured_inputs_;
  mutable Measures measures_;
};

}  // namespace rookery::replica
