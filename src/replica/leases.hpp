#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/time.hpp"
#include "rookery/types.hpp"

namespace rookery::replica {

/// When each session runs out. A sign of life only notes the time; a lease is looked at again when it would have ended.
class Leases {
 public:
  /// Starts a full timeout.
  void grant(SessionId session, Millis timeout, Instant now);
  void revoke(SessionId session);

  /// False if it has no lease.
  bool renew(SessionId session, Instant now) {
    const auto found = leases_.find(session);
    if (found == leases_.end()) return false;
    found->second.renewed = std::max(found->second.renewed, now);
    return true;
  }

  /// Revokes and returns a lease that has run out, if there is one.
  std::optional<SessionId> take_expired(Instant now);
  Instant next_check() const { return checks_.empty() ? Instant::max() : checks_.begin()->first; }
  std::optional<Instant> end_of(SessionId session) const;

 private:
  struct Lease {
    Millis timeout;
    Instant renewed;
    Instant check;
  };

  absl::flat_hash_map<SessionId, Lease> leases_;
  absl::btree_set<std::pair<Instant, SessionId>> checks_;
};

}  // namespace rookery::replica
