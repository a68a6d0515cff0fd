#pragma once

#include <optional>

namespace rookery::replica {

/// Used as its header suggests, libraft 0.22.1 can diverge, deadlock or crash. The driver keeps these rules against
/// that; each is explained where it is kept.
enum class Safeguard {
  void_stale_writes,
  skip_checkpointed_entries,
  drop_stale_rejections,
  blank_stale_replies,
  split_before_changes,
  settle_previous_change,
  raise_term_when_alone,
  sync_own_change_first,
  keep_leader_a_voter,
  vote_in_any_role,
  end_loyalty,
  tell_term_in_refusals,
};

/// A simulation waives one, to show that it is needed.
struct Safeguards {
  std::optional<Safeguard> waived;

  bool keep(Safeguard safeguard) const { return waived != safeguard; }
};

}  // namespace rookery::replica
