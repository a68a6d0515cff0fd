#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <utility>

#include "base/time.hpp"
#include "rookery/types.hpp"

namespace rookery::replica {

// A client gives up on its connection once it has heard nothing for two thirds of its session timeout. It must do so
// before its session can expire, or it would go on using a lock that it has lost. So a session's lease always runs for
// at least three quarters of the timeout after the last reply or watch event that was sent to its client.

/// For this long after the leader has confirmed a session, replies and events may be sent without asking again.
constexpr Millis reply_window(Millis timeout) { return timeout / 4; }
/// For this long after the leader has confirmed a session, events may still be sent without waiting, but those after
/// the reply window must extend the lease. By the end of this window, the client's ping is overdue.
constexpr Millis event_window(Millis timeout) { return timeout / 2; }

static_assert(Millis(12'000) - reply_window(Millis(12'000)) > Millis(12'000) * 2 / 3,
              "A client must give up before its lease ends.");
static_assert(event_window(Millis(12'000)) > Millis(12'000) / 3, "An idle client pings after a third of its timeout.");

/// The leader's record of when each session expires.
///
/// Renewing a lease happens for every request, so it only notes the time. The lease is looked at again when it would
/// have ended, and is then either expired or scheduled for another check.
class Leases {
 public:
  /// Returns the latest time, up to the given one, at which some member may have sent an event without reporting it.
  using UnreportedEvent = std::function<std::optional<Instant>(Instant)>;

  /// Gives the session a lease of `timeout` from `now`, in place of any lease that it has.
  void grant(SessionId session, Millis timeout, Instant now);
  void revoke(SessionId session);
  bool contains(SessionId session) const { return shard_of(session).contains(session); }
  void extend_all(Instant::duration time) { extension_ += time; }

  /// Makes the lease last for at least a full timeout from `now`. Returns false if the session has no lease.
  bool renew(SessionId session, Instant now) {
    const auto found = shard_of(session).find(session);
    if (found == shard_of(session).end()) return false;
    found->second.renewed = std::max(found->second.renewed, now - extension_);
    return true;
  }
  /// Makes the lease last for at least three quarters of the timeout from `now`, because the client was sent an event.
  /// Returns false if the session has no lease.
  bool renew_for_event(SessionId session, Instant now);

  /// Looks at one lease whose check is due, if there is one. If that lease has ended, revokes it and returns its
  /// session. If `unreported_event` says that an event may have been sent, that event extends the lease.
  std::optional<SessionId> take_expired(Instant now, const UnreportedEvent& unreported_event = {});
  /// No lease ends before this time.
  Instant next_check() const { return checks_.empty() ? Instant::max() : checks_.begin()->first + extension_; }
  std::optional<Instant> end_of(SessionId session) const;

 private:
  /// The times here and in `checks_` are stored less `extension_`, so that `extend_all` is a single addition.
  struct Lease {
    Millis timeout;
    Instant renewed;
    Instant check;  ///< The lease's key in `checks_`.
  };

  using Shard = absl::flat_hash_map<SessionId, Lease>;
  /// A hash table moves all its entries at once when it grows, so the leases are spread over many small ones.
  /// The count is a prime, because the low bits of a session's id are often zero.
  static constexpr std::size_t shard_count = 61;

  static std::size_t shard_index(SessionId session) { return static_cast<std::uint64_t>(session) % shard_count; }
  Shard& shard_of(SessionId session) { return shards_[shard_index(session)]; }
  const Shard& shard_of(SessionId session) const { return shards_[shard_index(session)]; }

  std::array<Shard, shard_count> shards_;
  absl::btree_set<std::pair<Instant, SessionId>> checks_;
  Instant::duration extension_{};
};

}  // namespace rookery::replica
