#pragma once

#include <absl/container/btree_map.h>

#include <cstdint>

#include "base/roster.hpp"
#include "member/state/batch.hpp"

namespace rookery::state {

/// What the replicated state records about the latest start of one member.
struct Origin {
  std::uint64_t id = 0;           ///< It is 0 if the member has never started.
  std::uint64_t last_number = 0;  ///< The number of the last batch that was applied.
  /// The highest behaviour version that the member can apply, or 0 if the member has not told us.
  wire::BehaviourVersion known_behaviour = 0;
};

/// The origins of all members. They make each batch apply exactly once, and they decide the active behaviour version.
class Origins {
 public:
  Origin of(MemberId member) const;
  const absl::btree_map<MemberId, Origin>& all() const { return origins_; }
  void restore(MemberId member, Origin origin) { origins_[member] = origin; }

  /// Returns whether the batch is the next one of its member, and if so records it. Any other batch is a duplicate, has
  /// come too early, or is from an earlier start of the member.
  bool admit(const Batch& batch);

  /// The highest behaviour version that every member of `roster` can apply.
  ///
  /// A member counts with the release that it last started, even while it is down. So the version falls again if a
  /// member goes back to an older release. A member that has never started does not count: otherwise, adding a member
  /// would take features away from clients that are using them. If that member then starts with an older release, it
  /// stops at the first entry that it cannot apply.
  wire::BehaviourVersion active_behaviour(const Roster& roster) const;

  /// Whether some member of `roster` has started, but its version is not recorded.
  bool lacks_behaviours(const Roster& roster) const;

 private:
  absl::btree_map<MemberId, Origin> origins_;
};

}  // namespace rookery::state
