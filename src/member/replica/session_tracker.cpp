#include "member/replica/session_tracker.hpp"

#include "member/replica/replica.pb.h"

namespace rookery::replica {
namespace {

/// Adds to how late a session can expire.
constexpr Millis report_interval{40};

}  // namespace

bool SessionTracker::touch(SessionId session, Instant now) {
  if (session == SessionId{}) return false;
  if (holds_leases()) return leases_.renew(session, now) && now < vouches_until_;
  heard_.insert(session);
  return false;
}

bool SessionTracker::confirm(SessionId session, Instant now) {
  if (holds_leases() && leases_.renew(session, now) && now < peers_.vouches_until(now)) return true;
  is_urgent_ |= awaited_.insert(session).second;
  return false;
}

/// A follower does not hold the event back for a round trip to the leader. It reports the event afterwards, and the
/// leader allows for reports that it may have missed: see `unreported_event`.
bool SessionTracker::cover_event(SessionId session, Instant confirmed, Millis timeout, Instant now) {
  if (!safeguards_.keep(Safeguard::count_events_as_contact)) return true;
  if (now - confirmed > event_window(timeout)) return false;
  if (driver_.is_leader()) return holds_leases() && now < vouches_until_ && leases_.renew_for_event(session, now);
  if (!peers_.is_in_touch(now)) return false;
  notified_[session] = now;
  if (!peers_.unreported_since()) peers_.set_unreported_since(now);
  return true;
}

/// A member sends an event without a confirmation only within `leader_lease` of a status that a leader has got.
std::optional<Instant> SessionTracker::unreported_event(Instant latest) const {
  std::optional<Instant> event;
  for (const auto& [id, peer] : peers_.all()) {
    const Instant possible = std::min(latest, std::max(peer.status_arrived, leases_start_) + leader_lease);
    if (peer.events_reported < possible) event = std::max(event.value_or(possible), possible);
  }
  return event;
}

/// Granting every lease anew instead would keep dead sessions alive for ever on a leader that is paused again and
/// again.
void SessionTracker::on_pause(Instant::duration time, Instant now) {
  if (!holds_leases()) return;
  if (!safeguards_.keep(Safeguard::extend_leases_by_pause)) return grant_all(now);
  leases_.extend_all(time);
}

void SessionTracker::on_session_changed(SessionId id, Instant now) {
  const state::Session* session = machine_.find_session(id);
  if (session == nullptr) return leases_.revoke(id);
  if (holds_leases()) leases_.grant(id, session->timeout, std::max(now, leases_start_));
}

void SessionTracker::on_touch(MemberId from, const pb::Sessions& touch, Instant now) {
  if (!holds_leases()) return;
  pb::Envelope envelope;
  pb::Sessions& confirm = *envelope.mutable_confirm();
  for (const std::int64_t id : touch.ids()) {
    if (leases_.renew(SessionId{id}, now)) confirm.add_ids(id);
  }
  for (const std::int64_t id : touch.notified()) leases_.renew_for_event(SessionId{id}, now);
  if (!peers_.leads(now)) return;
  const Instant::duration unvouched = now - std::min(now, peers_.vouches_until(now));
  confirm.set_stamp(stamp_of(time_of(touch.stamp()) - unvouched));
  peers_.send(from, envelope);
}

void SessionTracker::on_confirm(const pb::Sessions& confirm, Instant now) {
  const Instant touched = std::min(time_of(confirm.stamp()), now);
  for (const std::int64_t id : confirm.ids()) {
    awaited_.erase(SessionId{id});
    confirmed_(SessionId{id}, touched);
  }
  // Each touch lists all the events that are not yet acknowledged.
  absl::erase_if(notified_, [touched](const auto& event) { return event.second < touched; });
  const Instant since = std::max(peers_.unreported_since().value_or(touched), touched);
  peers_.set_unreported_since(notified_.empty() ? std::nullopt : std::optional(since));
}

void SessionTracker::tick(Instant now) {
  if (!driver_.is_leader()) {
    if (std::exchange(granted_term_, 0) != 0) leases_ = {};
    return report(now);
  }
  // Imported sessions must not run out while the ensemble waits for its members and takes no clients.
  if (!is_founded(machine_, driver_)) return;
  if (!holds_leases()) grant_all(now);
  vouches_until_ = peers_.vouches_until(now);
  if (awaited_.empty() || !peers_.leads(now)) return;
  for (const SessionId session : std::exchange(awaited_, {})) {
    if (leases_.renew(session, now)) {
      confirmed_(session, std::min(now, vouches_until_));
    } else {
      awaited_.insert(session);
    }
  }
}

void SessionTracker::grant_all(Instant now) {
  // A deposed leader may go on confirming for this long.
  leases_start_ = driver_.log().membership().members.size() == 1 ? now : now + leader_lease;
  granted_term_ = driver_.term();
  heard_.clear();
  notified_.clear();
  peers_.set_unreported_since(std::nullopt);
  for (const auto& [id, session] : machine_.sessions()) leases_.grant(id, session.timeout, leases_start_);
}

void SessionTracker::report(Instant now) {
  if (peers_.leader() == 0 || !has_news()) return;
  const bool has_new_route = std::exchange(route_, peers_.route()) != peers_.route();
  if (!std::exchange(is_urgent_, false) && !has_new_route && now < next_report_) return;
  next_report_ = now + report_interval;
  heard_.insert(awaited_.begin(), awaited_.end());
  pb::Envelope envelope;
  envelope.mutable_touch()->set_stamp(stamp_of(now));
  for (const SessionId session : std::exchange(heard_, {})) envelope.mutable_touch()->add_ids(to_int(session));
  for (const auto& [session, time] : notified_) envelope.mutable_touch()->add_notified(to_int(session));
  peers_.send(peers_.leader(), envelope);
}

Instant SessionTracker::next_tick(Instant now) const {
  if (may_expire(now)) return leases_.next_check();
  const bool has_report = !driver_.is_leader() && peers_.leader() != 0 && has_news();
  if (!has_report) return Instant::max();
  return is_urgent_ ? now : next_report_;
}

/// Until it has applied an entry of its own term, a leader may not know of every attach.
bool SessionTracker::may_expire(Instant now) const {
  return holds_leases() && driver_.applied().term == driver_.term() && peers_.leads(now);
}

std::optional<SessionId> SessionTracker::take_expired(Instant now) {
  if (leases_.next_check() > now || !may_expire(now)) return std::nullopt;
  return leases_.take_expired(now, [this](Instant latest) { return unreported_event(latest); });
}

}  // namespace rookery::replica
