#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "base/time.hpp"
#include "rookery/types.hpp"

namespace rookery::replica {

// A client gives up once it has heard nothing for two thirds of its timeout, and must do so before its session can
// expire (P6). So a lease lasts for three quarters of the timeout after the last reply or event that was sent.

/// A reply or an event may leave for this long after the leader has confirmed the session, with nothing more to do.
inline Millis reply_window(Millis timeout) { return timeout / 4; }
/// An idle client pings after a third of its timeout. Until its ping is overdue, which is this long after the last
/// confirmation, an event still leaves at once, and lengthens the lease.
inline Millis event_window(Millis timeout) { return timeout / 2; }

/// When each session runs out. A sign of life only notes the time; a lease is looked at again when it would have ended.
class Leases {
 public:
  /// Returns the latest time, up to the given one, at which some member may have sent an event without reporting it.
  using UnreportedEvent = std::function<std::optional<Instant>(Instant)>;

  /// Starts a full timeout.
  void grant(SessionId session, Millis timeout, Instant now);
  void revoke(SessionId session);
  /// Lengthens every lease by that much.
  void extend_all(Instant::duration time) { extension_ += time; }

  /// False if it has no lease.
  bool renew(SessionId session, Instant now) {
    const auto found = leases_.find(session);
    if (found == leases_.end()) return false;
    found->second.renewed = std::max(found->second.renewed, now - extension_);
    return true;
  }
  /// The same for an event that was sent to the session's client.
  bool renew_for_event(SessionId session, Instant now);

  /// Revokes and returns a lease that has run out, if there is one.
  std::optional<SessionId> take_expired(Instant now, const UnreportedEvent& unreported_event = {});
  Instant next_check() const { return checks_.empty() ? Instant::max() : checks_.begin()->first + extension_; }
  std::optional<Instant> end_of(SessionId session) const;

 private:
  /// Its times, and those in `checks_`, are stored less `extension_`, so that one addition moves them all.
  struct Lease {
    Millis timeout;
    Instant renewed;
    Instant check;
  };

  absl::flat_hash_map<SessionId, Lease> leases_;
  absl::btree_set<std::pair<Instant, SessionId>> checks_;
  Instant::duration extension_{};
};

}  // namespace rookery::replica
