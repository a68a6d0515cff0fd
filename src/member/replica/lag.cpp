#include "member/replica/lag.hpp"

#include <algorithm>

namespace rookery::replica {
namespace {

/// The leader's own Lag is told the commit index in every turn, so reports that are this close together are merged.
constexpr Millis resolution{50};
/// Bounds the memory of a member whose disk hangs for days. Merging further reports can only overstate its lag.
constexpr std::size_t max_commits = 4'096;

}  // namespace

void Lag::on_commit(LogIndex index, Instant as_of, Instant now) {
  if (unapplied_.empty()) return unapplied_.push_back({index, as_of, now});
  Commit& last = unapplied_.back();
  if (index <= last.index) {
    last.as_of = std::max(last.as_of, as_of);
  } else if (now - last.learnt < resolution || unapplied_.size() == max_commits) {
    last = {index, std::max(last.as_of, as_of), last.learnt};
  } else {
    unapplied_.push_back({index, as_of, now});
  }
}

void Lag::on_applied(LogIndex index) {
  while (!unapplied_.empty() && unapplied_.front().index <= index) {
    const Instant as_of = unapplied_.front().as_of;
    complete_as_of_ = std::max(complete_as_of_.value_or(as_of), as_of);
    unapplied_.pop_front();
  }
}

void Lag::excuse(Instant start, Instant now) {
  for (Commit& commit : unapplied_) commit.learnt = std::min(commit.learnt + (now - start), now);
}

}  // namespace rookery::replica
