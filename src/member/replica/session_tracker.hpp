#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <functional>
#include <optional>

#include "member/replica/leases.hpp"
#include "member/replica/quorum.hpp"
#include "member/state/machine.hpp"

namespace rookery::replica {

namespace pb {
class Sessions;
}

/// Keeps sessions alive while their clients are heard from, and finds the sessions that have expired.
///
/// As in ZooKeeper, only the leader expires sessions, and the other members report to it which sessions they have
/// touched. Unlike in ZooKeeper, the leader answers each report with a confirmation. To confirm a session as of some
/// time is to promise that the session will not expire within a full timeout of that time, even under a later leader. A
/// member sends replies only to clients whose sessions were confirmed lately: see leases.hpp.
///
/// There can be 500,000 sessions. So granting, checking, reporting and confirming them are each done in slices, and
/// `next_tick` asks for another turn while a slice is left.
class SessionTracker {
 public:
  using Confirmed = std::function<void(SessionId, Instant as_of)>;

  SessionTracker(const Driver& driver, Peers& peers, const Quorum& quorum, const state::Machine& machine,
                 BackgroundJobs& jobs, Safeguards safeguards)
      : driver_(driver), peers_(peers), quorum_(quorum), machine_(machine), jobs_(jobs), safeguards_(safeguards) {}

  /// Sets the function to call for each confirmation that `touch` or `confirm` could not give at once.
  void on_confirmed(Confirmed confirmed) { confirmed_ = std::move(confirmed); }

  // For this member's own clients.

  /// Notes that the session's client was heard from. Returns true if the session is confirmed as of `now`, which only
  /// the leader can do. A follower includes the session in its next report.
  bool touch(SessionId session, Instant now);
  /// Like `touch`, for a session whose reply is waiting. If the result is false, the tracker asks for a confirmation
  /// without delay, and goes on asking until it gets one or `cancel_confirmation` is called.
  bool confirm(SessionId session, Instant now);
  void cancel_confirmation(SessionId session) { unconfirmed_.erase(session); }
  /// For a session that was last confirmed at `confirmed`, which is too long ago for a reply: returns whether a watch
  /// event may be sent now. If so, the session's lease is extended to cover the event.
  bool cover_event(SessionId session, Instant confirmed, Millis timeout, Instant now);
  /// How long this member has been sending events that no leader has acknowledged. Its status tells the leader.
  Instant::duration time_unreported(Instant now) const { return now - unreported_since_.value_or(now); }

  // Inputs.

  /// Must be called when the state machine has opened, resumed or ended a session.
  void on_session_changed(SessionId id, Instant now);
  void on_all_sessions_ended() { drop_leases(); }
  void on_touch(MemberId from, const pb::Sessions& touch, Instant now);
  void on_confirm(const pb::Sessions& confirm, Instant now);
  /// This process was not running for that long. A leader could not hear the clients meanwhile, so the time is not
  /// counted against their sessions.
  void on_pause(Instant::duration time, Instant now);
  void tick(Instant now);
  Instant next_tick(Instant now) const;

  // For the leader.

  /// Returns a session whose lease has ended, if this turn's slice finds one. That session is not confirmed again.
  std::optional<SessionId> take_expired(Instant now);
  const Leases& leases() const { return leases_; }

 private:
  bool holds_leases() const { return driver_.is_leader() && granted_term_ == driver_.term(); }
  void begin_granting(Instant now);
  void grant_slice(Instant now);
  void grant(SessionId id, Instant now);
  Leases& leases_with(SessionId session, Instant now);
  void drop_leases();
  void confirm_own_sessions(Instant now);
  bool may_expire(Instant now) const;
  std::optional<Instant> last_unreported_event(Instant latest) const;

  bool has_report() const;
  void report(Instant now);

  const Driver& driver_;
  Peers& peers_;
  const Quorum& quorum_;
  const state::Machine& machine_;
  BackgroundJobs& jobs_;
  Safeguards safeguards_;
  Confirmed confirmed_;

  absl::btree_set<SessionId> unconfirmed_;  ///< The sessions whose replies wait for a confirmation.

  // As a leader.
  Leases leases_;
  Term granted_term_ = 0;     ///< The term in which `leases_` were granted, or 0 if there are none.
  Instant leases_start_;      ///< No lease starts before this time.
  Instant leader_lease_end_;  ///< `Quorum::lease_end` as of the last tick, to keep that call off each request's path.
  std::optional<SessionId> next_to_grant_;    ///< If this is set, the sessions from this one on may still lack a lease.
  std::optional<SessionId> next_to_confirm_;  ///< Where `confirm_own_sessions` goes on, if it has not reached the end.
  std::size_t checks_left_ = 0;               ///< How many more leases `take_expired` may look at in this turn.

  // As a follower.
  absl::btree_set<SessionId> touched_;  ///< The sessions that were touched since the last report.
  /// When each session was last sent an event that no leader has acknowledged.
  absl::btree_map<SessionId, Instant> unreported_events_;
  std::optional<Instant> unreported_since_;  ///< A leader knows of every event that was sent before this time.
  std::optional<SessionId> next_to_report_;  ///< Where the report goes on, if one message has not held all of it.
  bool is_report_urgent_ = false;
  Instant next_report_;
  Peers::Route last_report_route_;
};

}  // namespace rookery::replica
