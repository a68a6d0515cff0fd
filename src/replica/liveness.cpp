#include "replica/liveness.hpp"

#include "replica/replica.pb.h"

namespace rookery::replica {
namespace {

/// Adds to how late a session can expire.
constexpr Millis report_interval{40};
/// After a longer gap between ticks it was the leader that was silent, not the clients.
constexpr Millis frozen_time{500};

}  // namespace

void Liveness::hear(SessionId session, Instant now) {
  if (session == SessionId{}) return;
  if (holds_leases()) {
    leases_.renew(session, now);
  } else {
    heard_.insert(session);
  }
}

bool Liveness::confirm(SessionId session, Instant now) {
  if (holds_leases() && leases_.renew(session, now) && peers_.leads(now)) return true;
  is_urgent_ |= awaited_.insert(session).second;
  return false;
}

void Liveness::on_session_changed(SessionId id, Instant now) {
  const state::Session* session = machine_.find_session(id);
  if (session == nullptr) return leases_.revoke(id);
  if (holds_leases()) leases_.grant(id, session->timeout, std::max(now, leases_start_));
}

void Liveness::on_touch(MemberId from, const pb::Sessions& touch, Instant now) {
  if (!holds_leases()) return;
  pb::Envelope envelope;
  pb::Sessions& confirm = *envelope.mutable_confirm();
  confirm.set_stamp(touch.stamp());
  for (const std::int64_t id : touch.ids()) {
    if (leases_.renew(SessionId{id}, now)) confirm.add_ids(id);
  }
  if (peers_.leads(now)) peers_.send(from, envelope);
}

void Liveness::on_confirm(const pb::Sessions& confirm, Instant now) {
  for (const std::int64_t id : confirm.ids()) {
    awaited_.erase(SessionId{id});
    confirmed_(SessionId{id}, std::min(time_of(confirm.stamp()), now));
  }
}

void Liveness::tick(Instant now) {
  const bool was_frozen = now - std::exchange(last_tick_, now) > frozen_time;
  if (!driver_.is_leader()) {
    if (std::exchange(granted_term_, 0) != 0) leases_ = {};
    return report(now);
  }
  if (!holds_leases() || was_frozen) grant_all(now);
  if (awaited_.empty() || !peers_.leads(now)) return;
  for (const SessionId session : std::exchange(awaited_, {})) {
    if (confirm(session, now)) confirmed_(session, now);
  }
}

void Liveness::grant_all(Instant now) {
  // A deposed leader may go on confirming for this long.
  leases_start_ = driver_.log().membership().holders.size() == 1 ? now : now + election_timeout;
  granted_term_ = driver_.term();
  heard_.clear();
  for (const auto& [id, session] : machine_.sessions()) leases_.grant(id, session.timeout, leases_start_);
}

void Liveness::report(Instant now) {
  if (peers_.leader() == 0 || (heard_.empty() && awaited_.empty())) return;
  const bool has_new_route = std::exchange(route_, peers_.route()) != peers_.route();
  if (!std::exchange(is_urgent_, false) && !has_new_route && now < next_report_) return;
  next_report_ = now + report_interval;
  heard_.insert(awaited_.begin(), awaited_.end());
  pb::Envelope envelope;
  envelope.mutable_touch()->set_stamp(stamp_of(now));
  for (const SessionId session : std::exchange(heard_, {})) envelope.mutable_touch()->add_ids(to_int(session));
  peers_.send(peers_.leader(), envelope);
}

Instant Liveness::next_tick(Instant now) const {
  if (may_expire(now)) return leases_.next_check();
  const bool has_report = !driver_.is_leader() && peers_.leader() != 0 && !(heard_.empty() && awaited_.empty());
  if (!has_report) return Instant::max();
  return is_urgent_ ? now : next_report_;
}

/// Until it has applied an entry of its own term, a leader may not know of every attach.
bool Liveness::may_expire(Instant now) const {
  return holds_leases() && driver_.applied().term == driver_.term() && peers_.leads(now);
}

std::optional<SessionId> Liveness::take_expired(Instant now) {
  if (leases_.next_check() > now || !may_expire(now)) return std::nullopt;
  return leases_.take_expired(now);
}

}  // namespace rookery::replica
