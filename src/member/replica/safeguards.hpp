#pragma once

#include <optional>

namespace rookery::replica {

/// Rules that matter only under rare faults. Each rule has a name so that a test can switch it off and show the
/// failure that follows. The comment at the place where the code keeps a rule describes that failure.
enum class Safeguard {
  // Used as its header suggests, libraft 0.22.1 can diverge, deadlock or crash. These rules prevent that.

  /// A completed write does not make an entry durable if the entry was overwritten after the write was queued.
  ignore_overwritten_writes,
  /// Entries that the checkpoint covers are removed from a received AppendEntries.
  skip_checkpointed_entries,
  /// The leader ignores a rejection of an index that the follower has since acknowledged.
  drop_stale_rejections,
  /// The reply to an AppendEntries of an earlier term carries no log index.
  clear_stale_replies,
  /// A received AppendEntries is split so that each membership change is the first entry of its part.
  split_before_changes,
  /// Before libraft gets a membership change, it is told that the previous change is committed.
  commit_previous_change,
  /// A sole voter starts a new term each time that it starts.
  raise_term_when_alone,
  /// The leader syncs a membership change to its own disk before it sends the change to anyone.
  sync_own_change_first,
  /// The leader never removes or demotes itself.
  keep_leader_a_voter,
  /// A member answers a RequestVote even if its own log does not list it as a voter.
  vote_in_any_role,
  /// A follower that has not heard from its leader for an election timeout may vote for another member.
  forget_silent_leader,
  /// A refused pre-vote tells the candidate the voter's term.
  tell_term_in_refusals,

  // These rules keep the healthy members making progress, and keep sessions safe, while a fault lasts.

  /// A candidate does not start another campaign while votes may still be waiting for slow disks.
  wait_for_slow_votes,
  /// A member measures its own disk writes and lag, and so can find that it is sick.
  notice_sickness,
  /// After a pause of the leader, each session's lease grows by the length of the pause, and does not start again.
  extend_leases_by_pause,
  /// The log is kept for a member that is catching up, for as long as that member makes progress.
  keep_log_for_returning_member,
  /// Sending a watch event extends the session's lease, because the client counts the event as contact.
  count_events_as_contact,
};

/// The rules in force. A server keeps all of them, and a test may waive one.
struct Safeguards {
  std::optional<Safeguard> waived;

  bool keep(Safeguard safeguard) const { return waived != safeguard; }
};

}  // namespace rookery::replica
