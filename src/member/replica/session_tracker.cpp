#include "member/replica/session_tracker.hpp"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "member/replica/founding.hpp"
#include "member/replica/replica.pb.h"
#include "member/replica/status.hpp"

namespace rookery::replica {
namespace {

/// A follower reports its touched sessions this often. The leader renews a lease when the report arrives, so a session
/// can expire later by up to this time.
constexpr Millis report_interval{40};
/// A slice deals with this many sessions, which takes well under a millisecond.
constexpr std::size_t slice_sessions = 1'024;
constexpr SessionId lowest_session{std::numeric_limits<std::int64_t>::min()};

/// Returns a slice of the sessions from `next` on, or from the first if `next` is empty. Sets `next` to the session
/// after the slice, or empties it at the end.
std::vector<SessionId> next_slice(const absl::btree_set<SessionId>& sessions, std::optional<SessionId>& next,
                                  std::size_t most = slice_sessions) {
  std::vector<SessionId> slice;
  auto session = sessions.lower_bound(next.value_or(lowest_session));
  for (; session != sessions.end() && slice.size() < most; ++session) slice.push_back(*session);
  next = session != sessions.end() ? std::optional(*session) : std::nullopt;
  return slice;
}

}  // namespace

// This member's own clients.

bool SessionTracker::touch(SessionId session, Instant now) {
  if (session == SessionId{}) return false;
  if (!holds_leases()) {
    touched_.insert(session);
    return false;
  }
  const bool has_lease = leases_with(session, now).renew(session, now);
  return has_lease && now < leader_lease_end_;
}

bool SessionTracker::confirm(SessionId session, Instant now) {
  if (holds_leases()) {
    const bool has_lease = leases_with(session, now).renew(session, now);
    if (has_lease && now < quorum_.lease_end(now)) return true;
  }
  const bool is_new = unconfirmed_.insert(session).second;
  if (is_new) is_report_urgent_ = true;
  return false;
}

/// A follower sends a watch event to its client without first asking the leader to extend the session's lease. It
/// reports the event to the leader afterwards. If such a report may have been lost, the leader delays the expiry: see
/// `last_unreported_event`.
bool SessionTracker::cover_event(SessionId session, Instant confirmed, Millis timeout, Instant now) {
  if (!safeguards_.keep(Safeguard::count_events_as_contact)) return true;
  if (now - confirmed > event_window(timeout)) return false;
  if (driver_.is_leader()) {
    if (!holds_leases() || now >= leader_lease_end_) return false;
    return leases_with(session, now).renew_for_event(session, now);
  }
  if (!quorum_.is_in_touch(now)) return false;
  unreported_events_[session] = now;
  if (!unreported_since_) unreported_since_ = now;
  return true;
}

// Timers.

void SessionTracker::tick(Instant now) {
  if (!driver_.is_leader()) {
    if (granted_term_ != 0) drop_leases();
    granted_term_ = 0;
    return report(now);
  }
  // Imported sessions must not expire while the ensemble is still waiting for its members and takes no clients.
  if (!is_founded(machine_, driver_)) return;
  if (!holds_leases()) begin_granting(now);
  if (next_to_grant_) grant_slice(now);
  checks_left_ = slice_sessions;
  leader_lease_end_ = quorum_.lease_end(now);
  confirm_own_sessions(now);
}

Instant SessionTracker::next_tick(Instant now) const {
  if (holds_leases() && (next_to_grant_ || next_to_confirm_)) return now;
  if (may_expire(now)) return leases_.next_check();
  if (driver_.is_leader() || !has_report()) return Instant::max();
  return is_report_urgent_ || next_to_report_ ? now : next_report_;
}

// A follower.

/// There is something to report, and a leader to report it to.
bool SessionTracker::has_report() const {
  return peers_.leader() != 0 && (!touched_.empty() || !unconfirmed_.empty() || !unreported_events_.empty());
}

/// A report or its confirmation can be lost. So each report repeats all the sessions that wait for a confirmation, and
/// all the events that are not yet acknowledged. A long report takes several messages. Each of them lists all those
/// events, because a confirmation does not say which message it answers.
void SessionTracker::report(Instant now) {
  if (!has_report()) return next_to_report_.reset();
  if (!next_to_report_) {
    const Peers::Route route = peers_.route();
    if (!is_report_urgent_ && route == last_report_route_ && now < next_report_) return;
    is_report_urgent_ = false;
    last_report_route_ = route;
    next_report_ = now + report_interval;
  }

  // Each message repeats all the events, so it also takes at least as many sessions. That keeps the total linear.
  const std::size_t most = std::max(slice_sessions, unreported_events_.size());
  // Add the next slice of unconfirmed sessions to `touched_`. Also add the first session after that slice, so that
  // `next_to_report_` stays set until all unconfirmed sessions have been reported.
  std::optional<SessionId> next_waiting = next_to_report_;
  for (const SessionId session : next_slice(unconfirmed_, next_waiting, most)) touched_.insert(session);
  if (next_waiting) touched_.insert(*next_waiting);

  pb::Envelope envelope;
  pb::Sessions& touch = *envelope.mutable_touch();
  touch.set_stamp(stamp_of(now));
  const std::vector<SessionId> slice = next_slice(touched_, next_to_report_, most);
  for (const SessionId session : slice) touch.add_ids(to_int(session));
  if (!slice.empty()) touched_.erase(touched_.find(slice.front()), touched_.upper_bound(slice.back()));
  for (const auto& [session, time] : unreported_events_) touch.add_notified(to_int(session));
  peers_.send(peers_.leader(), envelope);
}

void SessionTracker::on_confirm(const pb::Sessions& confirm, Instant now) {
  const Instant as_of = std::min(time_of(confirm.stamp()), now);
  for (const std::int64_t id : confirm.ids()) {
    unconfirmed_.erase(SessionId{id});
    confirmed_(SessionId{id}, as_of);
  }
  // This confirmation answers a report that listed every unacknowledged event sent before `as_of`. So the leader now
  // knows of those events.
  absl::erase_if(unreported_events_, [as_of](const auto& event) { return event.second < as_of; });
  if (unreported_events_.empty()) {
    unreported_since_.reset();
  } else {
    unreported_since_ = std::max(unreported_since_.value_or(as_of), as_of);
  }
}

// The leader.

/// A new leader does not know when each client was last heard from, so it gives every session a full timeout.
void SessionTracker::begin_granting(Instant now) {
  if (granted_term_ != 0) drop_leases();
  // The previous leader may go on confirming sessions until its own lease ends.
  const bool is_alone = driver_.log().membership().members.size() == 1;
  leases_start_ = is_alone ? now : now + leader_lease;
  granted_term_ = driver_.term();
  touched_.clear();
  unreported_events_.clear();
  unreported_since_.reset();
  next_to_report_.reset();
  next_to_grant_ = lowest_session;
}

void SessionTracker::grant_slice(Instant now) {
  for (const SessionId session : next_slice(machine_.session_ids(), next_to_grant_)) {
    if (!leases_.contains(session)) grant(session, now);
  }
}

/// Does nothing if there is no such session.
void SessionTracker::grant(SessionId id, Instant now) {
  const state::Session* session = machine_.find_session(id);
  if (session != nullptr) leases_.grant(id, session->timeout, std::max(now, leases_start_));
}

/// Returns the leases, after granting that session's lease if the slices have not reached it yet. No lease expires
/// before the last slice, so this never brings one back.
Leases& SessionTracker::leases_with(SessionId session, Instant now) {
  if (next_to_grant_ && !leases_.contains(session)) grant(session, now);
  return leases_;
}

void SessionTracker::drop_leases() { jobs_.destroy_in_background(Resource::processor, std::exchange(leases_, {})); }

void SessionTracker::confirm_own_sessions(Instant now) {
  if (unconfirmed_.empty() || !quorum_.leads_with_majority(now)) return next_to_confirm_.reset();
  // The slice is a copy, because the callback may add sessions to the set or remove them.
  for (const SessionId session : next_slice(unconfirmed_, next_to_confirm_)) {
    const bool has_lease = leases_with(session, now).renew(session, now);
    if (!has_lease) continue;
    unconfirmed_.erase(session);
    confirmed_(session, std::min(now, leader_lease_end_));
  }
}

void SessionTracker::on_touch(MemberId from, const pb::Sessions& touch, Instant now) {
  if (!holds_leases()) return;
  pb::Envelope envelope;
  pb::Sessions& confirm = *envelope.mutable_confirm();
  for (const std::int64_t id : touch.ids()) {
    const bool has_lease = leases_with(SessionId{id}, now).renew(SessionId{id}, now);
    if (has_lease) confirm.add_ids(id);
  }
  for (const std::int64_t id : touch.notified()) leases_with(SessionId{id}, now).renew_for_event(SessionId{id}, now);
  if (!quorum_.leads_with_majority(now)) return;
  // A leader may confirm sessions only as of a time within its own lease. If that lease has already ended, the
  // confirmation is backdated by the time since it ended.
  confirm.set_stamp(stamp_of(time_of(touch.stamp()) - quorum_.time_past_lease(now)));
  peers_.send(from, envelope);
}

void SessionTracker::on_session_changed(SessionId id, Instant now) {
  if (machine_.find_session(id) == nullptr) return leases_.revoke(id);
  if (holds_leases()) grant(id, now);
}

/// If every lease started again after a pause, a leader that is paused again and again would never expire a session.
void SessionTracker::on_pause(Instant::duration time, Instant now) {
  if (!holds_leases()) return;
  if (!safeguards_.keep(Safeguard::extend_leases_by_pause)) return begin_granting(now);
  leases_.extend_all(time);
}

/// Until a leader has applied an entry of its own term, it may not know that a client has resumed its session.
bool SessionTracker::may_expire(Instant now) const {
  return holds_leases() && !next_to_grant_ && driver_.applied().term == driver_.term() &&
         quorum_.leads_with_majority(now);
}

std::optional<SessionId> SessionTracker::take_expired(Instant now) {
  if (leases_.next_check() > now || !may_expire(now)) return std::nullopt;
  const Leases::UnreportedEvent unreported_event = [this](Instant latest) { return last_unreported_event(latest); };
  while (checks_left_ > 0 && leases_.next_check() <= now) {
    --checks_left_;
    if (const std::optional<SessionId> session = leases_.take_expired(now, unreported_event)) return session;
  }
  return std::nullopt;
}

/// Returns the latest time, up to `latest`, at which some peer may have sent an event that it has not reported.
///
/// A peer sends such events only while it is in touch, which ends at most `leader_lease` after a leader has received
/// its last status. That was either this leader, at `status_arrived`, or an earlier leader, before `leases_start_`.
std::optional<Instant> SessionTracker::last_unreported_event(Instant latest) const {
  std::optional<Instant> event;
  for (const auto& [id, peer] : peers_.all()) {
    const Instant possible = std::min(latest, std::max(peer.status_arrived, leases_start_) + leader_lease);
    if (peer.events_reported_until < possible) event = std::max(event.value_or(possible), possible);
  }
  return event;
}

}  // namespace rookery::replica
