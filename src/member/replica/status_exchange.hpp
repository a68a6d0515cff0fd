#pragma once

#include "member/replica/founding.hpp"
#include "member/replica/health.hpp"
#include "member/replica/quorum.hpp"
#include "member/replica/session_tracker.hpp"

namespace rookery::replica {

/// Sends this member's status to every peer, and passes each received status to the parts that need it.
///
/// Raft's heartbeats go only from the leader to its followers. Statuses go between all pairs of members, including
/// those that have no data yet, ten times a second.
class StatusExchange {
 public:
  StatusExchange(MemberId self, const Driver& driver, const state::Machine& machine, const Founding& founding,
                 const SessionTracker& session_tracker, Peers& peers, Quorum& quorum, Health& health)
      : self_(self),
        driver_(driver),
        machine_(machine),
        founding_(founding),
        session_tracker_(session_tracker),
        peers_(peers),
        quorum_(quorum),
        health_(health) {}

  /// Takes an envelope with a status that `Peers::admit` has let in.
  void receive(MemberId from, const pb::Envelope& envelope, Instant now);
  void send_to(MemberId to, Instant now);
  /// Sends the status to all peers if it is due, or if one of its urgent fields has changed.
  void tick(Instant now);
  Instant next_tick() const { return peers_.all().empty() ? Instant::max() : next_broadcast_; }

 private:
  /// The fields whose change is announced at once.
  struct Urgent {
    Term term = 0;
    bool leads = false;
    Condition condition{Readiness::no_quorum};
    std::uint64_t supported_ensemble = 0;

    bool operator==(const Urgent&) const = default;
  };

  void warn_if_unlisted(const pb::Status& leader_status);

  MemberId self_;
  const Driver& driver_;
  const state::Machine& machine_;
  const Founding& founding_;
  const SessionTracker& session_tracker_;
  Peers& peers_;
  Quorum& quorum_;
  Health& health_;

  Urgent announced_;
  Instant next_broadcast_;
  bool is_unlisted_ = false;  ///< The last status from a leader said that this member is not in the ensemble.
};

}  // namespace rookery::replica
