#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <functional>
#include <optional>

#include "member/replica/leases.hpp"
#include "member/replica/peers.hpp"

namespace rookery::replica {

namespace pb {
class Sessions;
}

/// Which sessions live. Every member reports signs of life to the leader, which holds the leases and confirms.
///
/// A confirmation of a time says that the session will not expire within a timeout of it, whoever leads by then.
class SessionTracker {
 public:
  using Confirmed = std::function<void(SessionId, Instant)>;

  SessionTracker(const Driver& driver, Peers& peers, const state::Machine& machine, Safeguards safeguards)
      : driver_(driver), peers_(peers), machine_(machine), safeguards_(safeguards) {}

  void on_confirmed(Confirmed confirmed) { confirmed_ = std::move(confirmed); }

  /// Notes a sign of life. True if the session is confirmed on the spot, which only the leader can do.
  bool touch(SessionId session, Instant now);
  /// The same, for a reply that is waiting. If it is not confirmed on the spot, it is asked for until it is.
  bool confirm(SessionId session, Instant now);
  void cancel_confirmation(SessionId session) { awaited_.erase(session); }

  /// Whether an event may leave now for a client whose session was last confirmed at `confirmed`, which is too long
  /// ago for a reply. If so, the session's lease is lengthened to cover the event.
  bool cover_event(SessionId session, Instant confirmed, Millis timeout, Instant now);

  /// The process was not running for that long, so it was the leader that was silent, not the clients.
  void on_pause(Instant::duration time, Instant now);

  /// Must be told when a session is opened, attached or ended.
  void on_session_changed(SessionId id, Instant now);
  void on_all_sessions_ended() { leases_ = {}; }
  void on_touch(MemberId from, const pb::Sessions& touch, Instant now);
  void on_confirm(const pb::Sessions& confirm, Instant now);

  void tick(Instant now);
  Instant next_tick(Instant now) const;

  /// On the leader, a session that has run out. From then on it is not confirmed.
  std::optional<SessionId> take_expired(Instant now);
  const Leases& leases() const { return leases_; }

 private:
  bool holds_leases() const { return driver_.is_leader() && granted_term_ == driver_.term(); }
  bool may_expire(Instant now) const;
  void grant_all(Instant now);
  bool has_news() const { return !heard_.empty() || !awaited_.empty() || !notified_.empty(); }
  void report(Instant now);
  std::optional<Instant> unreported_event(Instant latest) const;

  const Driver& driver_;
  Peers& peers_;
  const state::Machine& machine_;
  Safeguards safeguards_;
  Confirmed confirmed_;

  Leases leases_;
  Term granted_term_ = 0;
  Instant leases_start_;   ///< None runs from before this time.
  Instant vouches_until_;  ///< As of the last tick, since working it out for each request would cost too much.

  absl::btree_set<SessionId> heard_;  ///< Since the last report.
  absl::btree_set<SessionId> awaited_;
  absl::btree_map<SessionId, Instant> notified_;  ///< The last event to each, until a leader has acknowledged it.
  bool is_urgent_ = false;
  Instant next_report_;
  std::tuple<Term, MemberId, std::uint64_t> route_;
};

}  // namespace rookery::replica
