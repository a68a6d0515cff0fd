#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "base/time.hpp"
#include "member/replica/environment.hpp"
#include "member/replica/position.hpp"
#include "member/replica/safeguards.hpp"

namespace rookery::replica {

/// The log and the vote as they will be once the queued writes are durable. Only recent payloads stay in memory.
class Log {
 public:
  /// Throws Failure if the log does not go on from the checkpoint.
  Log(StoredLog stored, Position checkpoint, LogDisk& disk, Safeguards safeguards, Instant now);

  const Vote& vote() const { return vote_; }
  const Position& checkpoint() const { return checkpoint_; }
  LogIndex first() const { return first_; }
  LogIndex last() const { return first_ + slots_.size() - 1; }
  LogIndex durable() const { return durable_; }

  /// 0 where it is not known.
  Term term_at(LogIndex index) const;
  bool holds(LogIndex index, Term term) const { return index == 0 || (term != 0 && term_at(index) == term); }
  /// A command may come without its payload.
  const LogEntry& peek(LogIndex index) const { return slots_.at(index - first_).entry; }
  LogEntry read(LogIndex index) const;

  /// In force as soon as it is appended. Its index is 0 in an empty log.
  const std::pair<const LogIndex, Membership>& membership_at(LogIndex index) const;
  const Membership& membership() const { return memberships_.rbegin()->second; }

  void set_vote(Vote vote, Instant now);
  /// With `silences`, as with a vote, no message may leave until the write is durable.
  void replace(LogIndex from, std::vector<LogEntry> entries, bool silences, Instant now);
  void compact(const Position& checkpoint, LogIndex keep_from, Instant now);
  void on_written(std::size_t writes);

  /// The lowest index, down to `lowest`, from which the entries up to `end` come to at most `bytes`.
  LogIndex reach(LogIndex end, std::size_t bytes, LogIndex lowest = 0) const;
  /// Frees durable payloads: those up to `unneeded`, and others if there are too many.
  void release_payloads(LogIndex unneeded);

  bool is_silenced() const { return silencing_writes_ > 0; }
  std::size_t queued_writes() const { return writes_.size(); }
  std::optional<Instant> oldest_write() const;

 private:
  struct Slot {
    LogEntry entry;
    std::size_t bytes = 0;
  };
  struct Write {
    LogIndex durable_to;
    bool silences;
    Instant queued;
  };

  void push(LogEntry entry);
  void write(LogWrite write, bool silences, Instant now);
  void drop_payload(Slot& slot);

  LogDisk& disk_;
  Safeguards safeguards_;
  Vote vote_;
  Position checkpoint_;
  LogIndex first_;
  std::deque<Slot> slots_;
  std::map<LogIndex, Membership> memberships_;  ///< From the checkpoint's on.

  std::deque<Write> writes_;
  std::size_t silencing_writes_ = 0;
  LogIndex durable_ = 0;
  LogIndex released_ = 0;
  std::size_t cached_bytes_ = 0;
};

}  // namespace rookery::replica
