#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "base/time.hpp"
#include "member/replica/environment.hpp"
#include "member/replica/position.hpp"
#include "member/replica/safeguards.hpp"

namespace rookery::replica {

/// Bounds in bytes count this much for each entry on top of its payload, so that they also bound tiny entries.
inline constexpr std::size_t entry_overhead_bytes = 256;

/// Raft's persistent state: the log, the term and the vote.
///
/// A change shows here at once, and is queued for the disk. The term of every entry stays in memory. The payload of an
/// older command is freed once it is durable and committed, and a LogReader fetches it from the disk again.
class Log {
 public:
  /// Throws Failure if the stored log does not continue from the checkpoint, unless the checkpoint replaces the log.
  Log(StoredLog stored, Position checkpoint, LogDisk& disk, Safeguards safeguards, Instant now);

  const Vote& vote() const { return vote_; }
  const Position& checkpoint() const { return checkpoint_; }
  LogIndex first() const { return first_; }
  /// In an empty log this is `first() - 1`.
  LogIndex last() const { return first_slot_ + slots_.size() - 1; }
  /// The entries up to this index are synced to the disk.
  LogIndex durable() const { return durable_; }

  /// Returns 0 if the index is neither in the log nor the checkpoint's own.
  Term term_at(LogIndex index) const;
  /// Raft's log matching test: whether the entry at `index` has that term. Index 0 matches in every log.
  bool matches(LogIndex index, Term term) const { return index == 0 || (term != 0 && term_at(index) == term); }
  /// Returns the entry without reading the disk, so a command may lack its payload.
  const LogEntry& peek(LogIndex index) const { return slots_.at(index - first_slot_).entry; }
  /// May wait for the disk, so a running member must not call this.
  LogEntry read(LogIndex index) const;

  /// The membership in force at `index`, with the index of the entry that set it. A member that has never had an entry
  /// gets index 0 and an empty membership.
  const std::pair<const LogIndex, Membership>& membership_at(LogIndex index) const;
  /// The latest membership. As Raft requires, a membership is in force once it is appended, before it is committed.
  const Membership& membership() const { return memberships_.rbegin()->second; }
  /// Changes whenever `membership()` may have changed.
  std::uint64_t membership_revision() const { return membership_revision_; }

  /// Blocks sends until the vote is durable.
  void set_vote(Vote vote, Instant now);
  /// Drops the entries from index `from` on, if there are any, and appends `entries`.
  void replace(LogIndex from, std::vector<LogEntry> entries, bool blocks_sends_until_synced, Instant now);
  /// Notes a new durable checkpoint, and drops the entries before `keep_from`. `release_payloads` frees their memory.
  void compact(const Position& checkpoint, LogIndex keep_from, Instant now);
  /// The oldest `writes` queued writes have become durable.
  void on_written(std::size_t writes);

  /// Returns the first index of the longest run of entries that ends at `end`, fits in `bytes`, and does not start
  /// before `lowest`. Returns `end + 1` if that run is empty.
  LogIndex first_index_within(LogIndex end, std::size_t bytes, LogIndex lowest = 0) const;
  /// Frees the entries that `compact` has dropped, and then the payloads of durable commands: all up to `unneeded`, and
  /// then the oldest while the cache is too large. One call frees a bounded number, so this must be called in each
  /// turn. Large payloads are not freed but returned, because freeing them takes time.
  std::vector<Payload> release_payloads(LogIndex unneeded, LogIndex applied, LogIndex committed);

  /// While this is true, no Raft message may leave, because a write that the message may depend on is not yet durable.
  bool blocks_sends() const { return blocking_writes_ > 0; }
  std::size_t queued_writes() const { return writes_.size(); }
  /// When the oldest unfinished write was queued.
  std::optional<Instant> oldest_write() const;
  /// The size of the largest unfinished write, or 0 if all are below 4 MiB.
  std::size_t largest_write_bytes() const { return large_writes_.empty() ? 0 : *large_writes_.rbegin(); }

 private:
  struct Slot {
    LogEntry entry;
    std::uint64_t offset = 0;  ///< The total size of the entries before this one, with their overhead.
  };
  struct QueuedWrite {
    LogIndex durable_to;  ///< The log is durable up to this index once the write is.
    bool blocks_sends;
    Instant queued_at;
    std::size_t bytes;
  };

  void push(LogEntry entry);
  void truncate(LogIndex from);
  void write(LogWrite write, bool blocks_sends_until_synced, Instant now);
  Payload take_payload(Slot& slot);

  LogDisk& disk_;
  Safeguards safeguards_;
  Vote vote_;
  Position checkpoint_;
  LogIndex first_;
  LogIndex first_slot_;  ///< The index of the entry in `slots_.front()`. Slots before `first_` wait to be freed.
  std::deque<Slot> slots_;
  std::uint64_t end_offset_ = 0;                ///< The `offset` of the next entry.
  std::map<LogIndex, Membership> memberships_;  ///< The checkpoint's membership and all later ones, by log index.
  std::uint64_t membership_revision_ = 0;

  std::deque<QueuedWrite> writes_;
  std::size_t blocking_writes_ = 0;
  std::multiset<std::size_t> large_writes_;  ///< The sizes of the large ones among `writes_`.
  LogIndex durable_ = 0;
  LogIndex released_ = 0;  ///< The payloads of the commands up to this index are freed.
  std::size_t cached_bytes_ = 0;
};

}  // namespace rookery::replica
