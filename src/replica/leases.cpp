#include "replica/leases.hpp"

namespace rookery::replica {

void Leases::grant(SessionId session, Millis timeout, Instant now) {
  revoke(session);
  leases_[session] = {timeout, now, now + timeout};
  checks_.emplace(now + timeout, session);
}

void Leases::revoke(SessionId session) {
  if (const auto lease = leases_.extract(session)) checks_.erase({lease.mapped().check, session});
}

std::optional<SessionId> Leases::take_expired(Instant now) {
  while (next_check() <= now) {
    const SessionId session = checks_.begin()->second;
    const Lease lease = leases_.at(session);
    if (lease.renewed + lease.timeout <= now) {
      revoke(session);
      return session;
    }
    grant(session, lease.timeout, lease.renewed);
  }
  return std::nullopt;
}

std::optional<Instant> Leases::end_of(SessionId session) const {
  const auto found = leases_.find(session);
  if (found == leases_.end()) return std::nullopt;
  return found->second.renewed + found->second.timeout;
}

}  // namespace rookery::replica
