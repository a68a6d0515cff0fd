#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "member/replica/in_flight.hpp"
#include "member/replica/log.hpp"

struct raft;
struct raft_event;
struct raft_message;
struct raft_update;

namespace rookery::replica {

namespace pb {
class Raft;
}

inline constexpr Millis heartbeat_interval{100};
/// Slow links between the members lengthen it: see `Driver::allow_for_slow_links`.
inline constexpr Millis election_timeout{1'000};

/// Runs libraft, which only decides, over our log, our clock and our network.
class Driver {
 public:
  /// It never calls the driver from inside one of these.
  class Transport {
   public:
    enum class Room { none, for_heartbeats, for_entries };

    virtual Room room_to(DiskId to) = 0;
    /// May take the contents of `message`.
    virtual void send(DiskId to, pb::Raft& message) = 0;
    /// That member needs what is no longer in the log. This is said over and over until it has it.
    virtual void send_snapshot(DiskId to) = 0;

   protected:
    ~Transport() = default;
  };

  struct Options {
    DiskId self = 0;
    unsigned seed = 0;
    Safeguards safeguards;
  };

  Driver(Options options, StoredLog log, Position checkpoint, LogDisk& disk, Transport& transport, Instant now);
  ~Driver();

  /// For an empty member: makes the log's first entry. Its other voters need no log to elect us.
  void found(const Membership& founders, Instant now);

  void receive(DiskId from, pb::Raft& message, Instant now);
  /// If it was the leader's, an election starts at once.
  void on_link_closed(DiskId peer, Instant now);
  void on_log_written(std::size_t writes, Instant now);
  /// Lengthens the election timeout by that much, from now on.
  void allow_for_slow_links(Millis allowance);
  Millis slow_link_allowance() const { return slow_link_allowance_; }
  Millis current_election_timeout() const { return election_timeout + slow_link_allowance_; }
  /// Whether messages of any kind keep arriving from a majority. A leader then waits longer for their answers. When
  /// they begin to arrive again and there is no leader, an election starts at once.
  void set_hears_majority(bool hears, Instant now);
  /// The process has just come back from a pause. The others may have been paused too, so their silence meanwhile is
  /// no reason yet for an election.
  void on_resumed(Instant now);
  void tick(Instant now);
  Instant next_tick() const;

  DiskId self() const { return self_; }
  const Log& log() const { return log_; }
  Term term() const { return log_.vote().term; }
  bool is_leader() const;
  /// 0 if none is known. That one is known does not mean that it is in touch.
  DiskId leader() const;
  /// On the leader: how far that member's log is known to match ours.
  LogIndex match_index(DiskId peer) const;

  bool can_submit() const;
  void submit(std::shared_ptr<const std::string> payload, Instant now);
  /// The leader has applied an entry of its own term, and the last change.
  bool can_change() const;
  /// `next` must differ in one holder. False if the change has to wait for another leader.
  bool change(const Membership& next, Instant now);
  /// Submits nothing more until `heir` has the whole log and has taken over, or for an election timeout.
  void hand_over(DiskId heir, Instant now);
  bool is_handing_over() const;

  LogIndex committed() const { return committed_; }
  /// Until then a new leader's commit index may lack entries that its predecessor has committed.
  bool has_committed_own_term() const { return log_.term_at(committed_) == term(); }
  bool has_entries_to_apply() const { return applied_.index < committed_; }
  /// Moves on by one committed entry, and returns it if it is one for the state machine.
  std::optional<LogEntry> take_committed(Instant now);
  const Position& applied() const { return applied_; }

  /// A checkpoint at `position` is durable, so the log before `keep_from` can go. Its own entry always stays.
  void compact(const Position& position, LogIndex keep_from, Instant now);

 private:
  struct Step;

  // In driver.cpp.
  void start(Instant now);
  void step(raft_event& event, Step context, Instant now);
  void store_entries(const raft_update& update, const raft_event& event, const Step& context, Instant now);
  void after_step(Instant now);
  void append(EntryKind kind, std::shared_ptr<const std::string> payload, Instant now);
  void settle_membership(LogIndex up_to, Instant now);
  void plan_early_campaign(DiskId lost_leader, Instant now);
  void campaign_early(Instant now);
  void step_timeout(Millis timeout, Instant now);
  Instant election_due() const;
  Millis quorum_timeout(Instant now) const;

  // In driver_messages.cpp.
  void receive_vote_request(DiskId from, const pb::Raft& message, Instant now);
  void receive_append(DiskId from, pb::Raft& message, Instant now);
  void receive_append_result(DiskId from, const pb::Raft& message, Instant now);
  void step_message(DiskId from, raft_message& message, Step context, Instant now);
  void step_append(DiskId from, const pb::Raft& header, std::span<LogEntry> entries, Instant now);
  void emit(const raft_message& message, const Step& context);
  void emit_append(DiskId to, pb::Raft& header, std::size_t entries);
  void announce_commit();
  void post(DiskId to, pb::Raft& message);

  DiskId self_;
  unsigned seed_;
  Safeguards safeguards_;
  Transport& transport_;
  Log log_;
  std::unique_ptr<raft> raft_;

  LogIndex reported_ = 0;  ///< As durable, to libraft.
  LogIndex committed_ = 0;
  Position applied_;
  std::vector<std::pair<DiskId, std::unique_ptr<pb::Raft>>> held_;  ///< While the log is silenced.

  Term led_term_ = 0;
  std::map<DiskId, InFlight> in_flight_;  ///< Only while this member leads.
  Instant next_heartbeat_;
  DiskId heir_ = 0;
  Instant heir_deadline_;

  Millis slow_link_allowance_{};
  bool hears_majority_ = false;
  Instant waking_until_;
  Instant votes_due_;  ///< No new campaign starts while votes of this term may still be on their way to slow disks.
  Instant heard_leader_;
  Term followed_term_ = 0;
  struct {
    Term term = 0;
    DiskId lost_leader = 0;
    std::deque<Instant> times;
  } early_campaign_;
};

/// What the update of a step must know of its cause.
struct Driver::Step {
  std::span<LogEntry> entries;  ///< Those that the event carries.
  bool is_notice = false;       ///< Its reply is of no use to anyone.
  bool is_stale = false;        ///< It is from an earlier term.
};

}  // namespace rookery::replica
