#pragma once

#include <optional>

namespace rookery::replica {

/// Rules whose absence shows only under rare faults. Each is explained where it is kept.
enum class Safeguard {
  // Used as its header suggests, libraft 0.22.1 can diverge, deadlock or crash. The driver keeps these against that.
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

  // These keep the healthy members making progress, and the sessions' promise, while a fault lasts.
  wait_for_slow_votes,
  notice_sickness,
  extend_leases_by_pause,
  keep_log_for_returning_member,
  count_events_as_contact,
};

/// A simulation waives one, to show that it is needed.
struct Safeguards {
  std::optional<Safeguard> waived;

  bool keep(Safeguard safeguard) const { return waived != safeguard; }
};

}  // namespace rookery::replica
