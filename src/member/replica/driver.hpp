#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/log.hpp"
#include "member/replica/in_flight.hpp"
#include "member/replica/log_reader.hpp"

struct raft;
struct raft_event;
struct raft_message;
struct raft_update;

namespace rookery::replica {

namespace pb {
class Raft;
}

inline constexpr Millis heartbeat_interval{100};
/// The election timeout on fast links. `Driver::current_election_timeout` adds an allowance for slow ones.
inline constexpr Millis election_timeout{1'000};

/// Runs Raft for one member.
///
/// libraft makes the decisions, and does no I/O: the driver passes it one event at a time, and gets back an update that
/// says what to store and what to send. The driver owns the log, the timers and the flow of messages. It also works
/// around the faults of libraft 0.22.1 that safeguards.hpp lists.
///
/// The caller must:
///
/// - Pass in each Raft message with `receive`, and each completed log write with `on_log_written`.
/// - Call `tick` in each turn, and no later than `next_tick`.
/// - Call `take_committed` while `has_entries_to_apply` is true, and apply the commands that it returns, in order.
/// - Call `compact` after each checkpoint has become durable.
class Driver {
 public:
  /// Carries Raft's messages to the other members, and may lose them. An implementation must not call the driver's
  /// non-const functions from inside any of these.
  class Transport {
   public:
    /// What the link to a member can take at present.
    enum class Room { none, for_heartbeats, for_entries };

    virtual Room room_to(DiskId to) = 0;
    /// Whether an AppendEntries that is sent now has to wait for earlier messages. A keepalive does not.
    virtual bool has_backlog(DiskId to) = 0;
    /// May move the contents out of `message`. If `last_payload` is not null, it belongs to the message's last entry.
    virtual void send(DiskId to, pb::Raft& message, Payload last_payload) = 0;
    /// The member needs entries that the log no longer has. The driver repeats this call until the member has installed
    /// a snapshot, so the transport must ignore it while a transfer is running.
    virtual void send_snapshot(DiskId to) = 0;

   protected:
    ~Transport() = default;
  };

  struct Options {
    DiskId self = 0;
    unsigned seed = 0;  ///< For the random part of the election timeout.
    Safeguards safeguards;
  };

  Driver(Options options, StoredLog log, Position checkpoint, LogDisk& disk, BackgroundJobs& jobs, Transport& transport,
         Instant now);
  ~Driver();

  /// Bootstraps a new ensemble: writes `founders` as the first entry of this member's empty log, and campaigns. Only
  /// one founder does this. The others vote for it with empty logs, and then get the entry by replication.
  void found(const Membership& founders, Instant now);

  // Inputs.

  /// The message must be well formed: see envelope.hpp. May move its payloads out, and change its other fields.
  void receive(DiskId from, pb::Raft& message, Instant now);
  /// The oldest `writes` queued log writes have become durable.
  void on_log_written(std::size_t writes, Instant now);
  /// If `peer` is the leader, an election starts without waiting for the election timeout.
  void on_link_closed(DiskId peer, Instant now);
  /// This process has just resumed after a pause. The other members may have been paused too, so their silence during
  /// the pause does not yet justify an election.
  void on_resumed(Instant now);
  /// Says whether messages of any kind are arriving from a majority. While they are, a leader waits longer for Raft's
  /// own replies before it steps down. When they start to arrive and no leader is known, an election starts at once.
  void set_hears_majority(bool hears, Instant now);
  /// Sets the time that is added to `election_timeout` from now on.
  void set_slow_link_allowance(Millis allowance);
  void tick(Instant now);
  Instant next_tick() const;

  // State.

  DiskId self() const { return self_; }
  const Log& log() const { return log_; }
  Term term() const { return log_.vote().term; }
  bool is_leader() const;
  /// The leader of the current term, or 0 if none is known. A known leader may be dead or cut off.
  DiskId leader() const;
  /// On the leader: the highest index up to which the peer's log is known to match ours.
  LogIndex match_index(DiskId peer) const;
  Millis slow_link_allowance() const { return slow_link_allowance_; }
  Millis current_election_timeout() const { return election_timeout + slow_link_allowance_; }

  // Work for the leader.

  /// True on a leader that is not transferring leadership, and has room for another uncommitted entry.
  bool can_submit() const;
  /// Appends a command. `can_submit` must be true.
  void submit(std::shared_ptr<const std::string> payload, Instant now);
  /// True if `can_submit` is, and the leader has applied both an entry of its own term and the last membership change.
  bool can_change_membership() const;
  /// Appends a membership that differs from the present one in at most one member. `can_change_membership` must be
  /// true. Returns false, and does nothing, if the change would take away the leader's own vote.
  bool change_membership(const Membership& next, Instant now);
  /// Stops taking submissions, waits until `transferee` has the whole log, and then tells it to campaign. Each of the
  /// two steps is abandoned after an election timeout. Does nothing unless `transferee` is another voter.
  void transfer_leadership(DiskId transferee, Instant now);
  bool is_transferring_leadership() const;

  // Committed entries.

  LogIndex committed() const { return committed_; }
  /// Until this is true, a new leader's commit index may be below that of the previous leader.
  bool has_committed_own_term() const { return log_.term_at(committed_) == term(); }
  /// False while the next committed entry is being read from the disk.
  bool has_entries_to_apply() const {
    return applied_.index < committed_ && reader_.find(self_, applied_.index + 1) != nullptr;
  }
  /// Advances `applied` by one entry. Returns the entry if it is a command. The driver handles other entries itself.
  std::optional<LogEntry> take_committed(Instant now);
  const Position& applied() const { return applied_; }
  /// Notes that a checkpoint at `position` is durable, and drops the entries before `keep_from`. The entry at
  /// `position` itself is always kept.
  void compact(const Position& position, LogIndex keep_from, Instant now);

 private:
  /// What the handling of libraft's update needs to know about the event that caused the update.
  struct StepContext {
    std::span<LogEntry> entries;        ///< The entries that the event carries.
    bool is_commit_notice = false;      ///< The event only announces the commit index, and gets no reply.
    bool is_from_earlier_term = false;  ///< The event is an AppendEntries from a deposed leader.
  };

  /// Campaigns that start before the election timeout has passed, because the leader is known to be gone.
  struct EarlyCampaigns {
    Term term = 0;              ///< The campaigns are cancelled when this term ends.
    DiskId lost_leader = 0;     ///< The campaigns are also cancelled when any other member is known to lead.
    std::deque<Instant> times;  ///< When to start each campaign, earliest first.
  };

  struct BlockedMessage {
    DiskId to = 0;
    std::unique_ptr<pb::Raft> message;
    Payload last_payload;
  };

  // Stepping libraft.
  void start(Instant now);
  void step(raft_event& event, const StepContext& context, Instant now);
  void store_entries(const raft_update& update, const raft_event& event, const StepContext& context, Instant now);
  void after_step(Instant now);
  void append(EntryKind kind, std::shared_ptr<const std::string> payload, Instant now);
  void report_committed_membership(LogIndex index, Instant now);
  void release_payloads();

  // Timers and elections.
  Instant election_deadline() const;
  Millis check_quorum_timeout(Instant now) const;
  void step_timeout(Millis timeout, Instant now);
  void wait_for_slow_votes(Instant now);
  void plan_early_campaigns(DiskId lost_leader, Instant now);
  void campaign_early(Instant now);

  // Incoming messages.
  void receive_request_vote(DiskId from, const pb::Raft& message, Instant now);
  void receive_append_entries(DiskId from, pb::Raft& message, Instant now);
  bool contradicts_log(const pb::Raft& message) const;
  void receive_append_entries_result(DiskId from, const pb::Raft& message, Instant now);
  void step_append_entries(DiskId from, const pb::Raft& header, std::span<LogEntry> entries, Instant now);
  void step_message(DiskId from, raft_message message, const StepContext& context, Instant now);

  // Outgoing messages.
  void send_from_libraft(const raft_message& message, const StepContext& context);
  void send_append_entries(DiskId to, pb::Raft& header, std::size_t entry_count);
  bool is_probing(DiskId follower) const;
  LogIndex last_sent_to(DiskId follower);
  bool send_new_entries(DiskId to);
  void forget_entries_sent_to(DiskId follower);
  pb::Raft append_entries_after(LogIndex previous) const;
  void send_commit_notices();
  void send_keepalives();
  void send(DiskId to, pb::Raft& message, Payload last_payload = nullptr);

  DiskId self_;
  unsigned seed_;
  Safeguards safeguards_;
  BackgroundJobs& jobs_;
  Transport& transport_;
  Log log_;
  LogReader reader_;
  std::unique_ptr<raft> raft_;

  LogIndex reported_durable_ = 0;  ///< The highest index that libraft knows to be durable.
  LogIndex committed_ = 0;
  Position applied_;
  /// The messages that wait for `Log::blocks_sends` to become false.
  std::vector<BlockedMessage> blocked_messages_;

  Millis slow_link_allowance_{};
  bool hears_majority_ = false;
  Instant pause_grace_end_;  ///< After a pause, no timeout starts a campaign or deposes this leader before this time.

  // As a leader.
  Term last_led_term_ = 0;
  std::map<DiskId, InFlight> in_flight_;
  std::set<DiskId> rejecting_;  ///< The followers whose last reply was a rejection.
  Instant next_heartbeat_;
  DiskId transferee_ = 0;  ///< The member that must catch up before libraft is told to transfer leadership to it.
  Instant transfer_deadline_;

  // As a follower or a candidate.
  Term last_followed_term_ = 0;  ///< The latest term in which a leader has sent us an AppendEntries.
  Instant last_heard_leader_;    ///< Reset to the clock's zero when the leader is known to be gone.
  Instant slow_votes_deadline_;  ///< No timeout starts a campaign before this time: see `wait_for_slow_votes`.
  EarlyCampaigns early_campaigns_;
  LogLimit contradictions_;
};

}  // namespace rookery::replica
