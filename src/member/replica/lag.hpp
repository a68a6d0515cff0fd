#pragma once

#include <deque>
#include <optional>

#include "base/durable.hpp"
#include "base/time.hpp"

namespace rookery::replica {

/// Measures in time how far a member's applied state is behind the leader's commit index.
///
/// A count of entries would say little, because an entry holds anything from one write to a megabyte of them.
class Lag {
 public:
  /// Notes that every write that was committed before the time `as_of` has an index of at most `index`.
  void on_commit(LogIndex index, Instant as_of, Instant now);
  void on_applied(LogIndex index);
  /// Leaves the time from `start` until now out of `time_behind`.
  void excuse(Instant start, Instant now);

  /// How long this member has known of a committed entry without applying it.
  Instant::duration time_behind(Instant now) const {
    return unapplied_.empty() ? Instant::duration() : now - unapplied_.front().learnt;
  }
  /// The state holds every write that was committed before this time.
  std::optional<Instant> complete_as_of() const { return complete_as_of_; }

 private:
  struct Commit {
    LogIndex index = 0;
    Instant as_of;
    Instant learnt;  ///< When this member first heard of the commit, plus the time that has been excused since.
  };

  std::deque<Commit> unapplied_;  ///< In the order of their indexes.
  std::optional<Instant> complete_as_of_;
};

}  // namespace rookery::replica
