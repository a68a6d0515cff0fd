#include "member/replica/log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/check.hpp"
#include "base/limits.hpp"

namespace rookery::replica {
namespace {

/// A payload stays in memory until the payloads after it add up to this size. So followers that are a little behind
/// cost no disk reads, even for an entry that is larger than this.
constexpr std::size_t max_cached_bytes = 32 * limits::mib;
/// The same, for a payload that this member has yet to apply.
constexpr std::size_t max_unapplied_bytes = 128 * limits::mib;
/// Writing or freeing this much takes a noticeable time.
constexpr std::size_t large_bytes = 4 * limits::mib;
constexpr std::size_t max_releases_per_call = 4'096;

std::size_t payload_bytes(const LogEntry& entry) { return entry.payload ? entry.payload->size() : 0; }

/// Whether the log starts right after the checkpoint, or contains the checkpoint's last entry.
bool continues_from(const StoredLog& log, const Position& checkpoint) {
  if (log.first > checkpoint.index) return log.first == checkpoint.index + 1;
  const std::size_t offset = checkpoint.index - log.first;
  return offset < log.entries.size() && log.entries[offset].term == checkpoint.term;
}

}  // namespace

Log::Log(StoredLog stored, Position checkpoint, LogDisk& disk, Safeguards safeguards, Instant now)
    : disk_(disk),
      safeguards_(safeguards),
      vote_(stored.vote),
      checkpoint_(std::move(checkpoint)),
      first_(stored.first),
      first_slot_(stored.first) {
  memberships_[checkpoint_.membership_index] = checkpoint_.membership;
  if (continues_from(stored, checkpoint_)) {
    for (LogEntry& entry : stored.entries) push(std::move(entry));
    durable_ = last();
  } else if (checkpoint_.replaces_log && first_ <= checkpoint_.index) {
    // `durable_` stays 0 until this write has deleted the old log. That holds back the next checkpoint, which has no
    // `replaces_log` flag, and so would make the old log look damaged after a crash.
    first_ = first_slot_ = checkpoint_.index + 1;
    write({.keep_from = first_, .replace_from = first_}, /*blocks_sends_until_synced=*/true, now);
  } else {
    throw Failure(
        fmt::format("the log holds entries {} to {}, which do not go on from the checkpoint at {}: restore "
                    "dataDir and dataLogDir from the same backup",
                    first_, first_ + stored.entries.size() - 1, checkpoint_.index));
  }
  checkpoint_.replaces_log = false;
  if (vote_.term < checkpoint_.term) set_vote({checkpoint_.term, 0}, now);
}

Term Log::term_at(LogIndex index) const {
  if (index >= first_ && index <= last()) return peek(index).term;
  return index == checkpoint_.index ? checkpoint_.term : 0;
}

LogEntry Log::read(LogIndex index) const { return peek(index).payload ? peek(index) : disk_.read_entry(index); }

const std::pair<const LogIndex, Membership>& Log::membership_at(LogIndex index) const {
  return *std::prev(memberships_.upper_bound(std::max(index, checkpoint_.index)));
}

void Log::set_vote(Vote vote, Instant now) {
  ROOKERY_CHECK(vote.term >= vote_.term);
  vote_ = vote;
  write({.vote = vote}, /*blocks_sends_until_synced=*/true, now);
}

void Log::replace(LogIndex from, std::vector<LogEntry> entries, bool blocks_sends_until_synced, Instant now) {
  ROOKERY_CHECK(from > checkpoint_.index && from <= last() + 1);
  if (from <= last()) truncate(from);
  for (const LogEntry& entry : entries) push(entry);
  write({.replace_from = from, .entries = std::move(entries)}, blocks_sends_until_synced, now);
}

void Log::truncate(LogIndex from) {
  while (last() >= from) {
    take_payload(slots_.back());
    end_offset_ = slots_.back().offset;
    slots_.pop_back();
  }
  memberships_.erase(memberships_.lower_bound(from), memberships_.end());
  ++membership_revision_;
  durable_ = std::min(durable_, last());
  released_ = std::min(released_, last());
  // A queued write of a dropped entry must not make the new entry at that index count as durable. Comparing terms would
  // not be enough: the same entry can be dropped and come back while the write that drops it is still queued.
  if (safeguards_.keep(Safeguard::ignore_overwritten_writes)) {
    for (QueuedWrite& queued : writes_) queued.durable_to = std::min(queued.durable_to, last());
  }
}

void Log::compact(const Position& checkpoint, LogIndex keep_from, Instant now) {
  ROOKERY_CHECK(checkpoint.index <= last() && keep_from <= checkpoint.index + 1);
  ROOKERY_CHECK(memberships_.contains(checkpoint.membership_index));
  checkpoint_ = checkpoint;
  memberships_.erase(memberships_.begin(), memberships_.find(checkpoint.membership_index));
  if (keep_from <= first_) return;
  first_ = keep_from;
  write({.keep_from = first_}, /*blocks_sends_until_synced=*/false, now);
}

void Log::on_written(std::size_t writes) {
  ROOKERY_CHECK(writes <= writes_.size());
  for (std::size_t done = 0; done < writes; ++done) {
    durable_ = std::max(durable_, std::min(writes_.front().durable_to, last()));
    if (writes_.front().blocks_sends) --blocking_writes_;
    if (writes_.front().bytes >= large_bytes) large_writes_.erase(large_writes_.find(writes_.front().bytes));
    writes_.pop_front();
  }
}

LogIndex Log::first_index_within(LogIndex end, std::size_t bytes, LogIndex lowest) const {
  ROOKERY_CHECK(end <= last());
  const LogIndex earliest = std::max(first_, lowest);
  if (earliest > end) return end + 1;
  const auto slot_at = [this](LogIndex index) {
    return slots_.begin() + static_cast<std::ptrdiff_t>(index - first_slot_);
  };
  const std::uint64_t end_offset = end == last() ? end_offset_ : slot_at(end + 1)->offset;
  const auto found = std::partition_point(slot_at(earliest), slot_at(end + 1),
                                          [&](const Slot& slot) { return end_offset - slot.offset > bytes; });
  return first_slot_ + static_cast<LogIndex>(found - slots_.begin());
}

std::vector<Payload> Log::release_payloads(LogIndex unneeded, LogIndex applied, LogIndex committed) {
  std::vector<Payload> large;
  std::size_t released = 0;
  const auto release = [&](Slot& slot) {
    Payload payload = take_payload(slot);
    if (payload && payload->size() >= large_bytes) large.push_back(std::move(payload));
  };
  for (; first_slot_ < first_ && released < max_releases_per_call; ++released) {
    release(slots_.front());
    slots_.pop_front();
    ++first_slot_;
  }

  // An entry that is not committed stays in memory, because it could be replaced while a background job reads it.
  released_ = std::max(released_, first_ - 1);
  for (; released_ < std::min(durable_, committed) && released < max_releases_per_call; ++released) {
    const LogIndex index = released_ + 1;
    Slot& slot = slots_[index - first_slot_];
    const std::size_t later_bytes = cached_bytes_ - payload_bytes(slot.entry);
    if (index > unneeded && later_bytes < (index <= applied ? max_cached_bytes : max_unapplied_bytes)) break;
    if (slot.entry.kind == EntryKind::command) release(slot);
    released_ = index;
  }
  return large;
}

std::optional<Instant> Log::oldest_write() const {
  if (writes_.empty()) return std::nullopt;
  return writes_.front().queued_at;
}

void Log::push(LogEntry entry) {
  const LogIndex index = last() + 1;
  if (entry.kind == EntryKind::membership && index > checkpoint_.index) {
    memberships_[index] = Membership::decode(*entry.payload);
    ++membership_revision_;
  }
  const std::size_t bytes = payload_bytes(entry);
  slots_.push_back({std::move(entry), end_offset_});
  end_offset_ += bytes + entry_overhead_bytes;
  cached_bytes_ += bytes;
}

void Log::write(LogWrite write, bool blocks_sends_until_synced, Instant now) {
  std::size_t bytes = 0;
  for (const LogEntry& entry : write.entries) bytes += payload_bytes(entry);
  if (bytes >= large_bytes) large_writes_.insert(bytes);
  writes_.push_back({last(), blocks_sends_until_synced, now, bytes});
  if (blocks_sends_until_synced) ++blocking_writes_;
  disk_.write_log(std::move(write));
}

Payload Log::take_payload(Slot& slot) {
  cached_bytes_ -= payload_bytes(slot.entry);
  return std::exchange(slot.entry.payload, nullptr);
}

}  // namespace rookery::replica
