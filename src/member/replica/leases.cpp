#include "member/replica/leases.hpp"

namespace rookery::replica {
namespace {

/// A lease that has ended, but may have been extended by an unreported event, is checked again this often. The report
/// that settles the matter may arrive at any moment.
constexpr Millis report_check_interval{100};

}  // namespace

void Leases::grant(SessionId session, Millis timeout, Instant now) {
  revoke(session);
  const Instant start = now - extension_;
  shard_of(session)[session] = {timeout, start, start + timeout};
  checks_.emplace(start + timeout, session);
}

void Leases::revoke(SessionId session) {
  const auto found = shard_of(session).find(session);
  if (found == shard_of(session).end()) return;
  checks_.erase({found->second.check, session});
  shard_of(session).erase(found);
}

bool Leases::renew_for_event(SessionId session, Instant now) {
  const auto found = shard_of(session).find(session);
  if (found == shard_of(session).end()) return false;
  return renew(session, now - reply_window(found->second.timeout));
}

std::optional<SessionId> Leases::take_expired(Instant now, const UnreportedEvent& unreported_event) {
  if (next_check() > now) return std::nullopt;
  const SessionId session = checks_.begin()->second;
  Lease& lease = shard_of(session).at(session);
  const Instant renewed = lease.renewed + extension_;
  Instant check = renewed + lease.timeout;
  if (check <= now && unreported_event) {
    // No member sends an event after the event window. One within the window counts as in `renew_for_event`.
    const std::optional<Instant> event = unreported_event(renewed + event_window(lease.timeout));
    if (event) check = std::min(*event - reply_window(lease.timeout) + lease.timeout, now + report_check_interval);
  }
  if (check <= now) {
    revoke(session);
    return session;
  }
  checks_.erase(checks_.begin());
  lease.check = check - extension_;
  checks_.emplace(lease.check, session);
  return std::nullopt;
}

std::optional<Instant> Leases::end_of(SessionId session) const {
  const auto found = shard_of(session).find(session);
  if (found == shard_of(session).end()) return std::nullopt;
  return found->second.renewed + extension_ + found->second.timeout;
}

}  // namespace rookery::replica
