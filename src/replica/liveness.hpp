#pragma once

#include <absl/container/btree_set.h>

#include <functional>
#include <optional>

#include "replica/leases.hpp"
#include "replica/peers.hpp"

namespace rookery::replica {

namespace pb {
class Sessions;
}

/// Which sessions live. Every member reports signs of life to the leader, which holds the leases and confirms.
///
/// A confirmation of a time says that the session will not expire within a timeout of it, whoever leads by then.
class Liveness {
 public:
  using Confirmed = std::function<void(SessionId, Instant)>;

  Liveness(const Driver& driver, Peers& peers, const state::Machine& machine)
      : driver_(driver), peers_(peers), machine_(machine) {}

  void on_confirmed(Confirmed confirmed) { confirmed_ = std::move(confirmed); }

  /// Notes a sign of life.
  void hear(SessionId session, Instant now);
  /// The same, for a reply that is waiting. True if it is confirmed on the spot; if not, it is asked for until it is.
  bool confirm(SessionId session, Instant now);
  void stop_asking(SessionId session) { awaited_.erase(session); }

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
  void report(Instant now);

  const Driver& driver_;
  Peers& peers_;
  const state::Machine& machine_;
  Confirmed confirmed_;

  Leases leases_;
  Term granted_term_ = 0;
  Instant leases_start_;  ///< None runs from before this time.
  Instant last_tick_;

  absl::btree_set<SessionId> heard_;  ///< Since the last report.
  absl::btree_set<SessionId> awaited_;
  bool is_urgent_ = false;
  Instant next_report_;
  std::tuple<Term, MemberId, std::uint64_t> route_;
};

}  // namespace rookery::replica
