#include "member/replica/log.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/check.hpp"
#include "base/limits.hpp"

namespace rookery::replica {
namespace {

constexpr std::size_t cache_bytes = 32 * limits::mib;
/// So that very many small entries count for something too.
constexpr std::size_t entry_overhead_bytes = 256;

}  // namespace

Log::Log(StoredLog stored, Position checkpoint, LogDisk& disk, Safeguards safeguards, Instant now)
    : disk_(disk),
      safeguards_(safeguards),
      vote_(stored.vote),
      checkpoint_(std::move(checkpoint)),
      first_(stored.first) {
  memberships_[checkpoint_.membership_index] = checkpoint_.membership;
  const LogIndex index = checkpoint_.index;
  const bool goes_on = first_ == index + 1 || (first_ <= index && index - first_ < stored.entries.size() &&
                                               stored.entries[index - first_].term == checkpoint_.term);
  if (goes_on) {
    for (LogEntry& entry : stored.entries) push(std::move(entry));
    durable_ = last();
  } else if (checkpoint_.replaces_log && first_ <= index) {
    // Nothing is durable until the old log is gone, so that no checkpoint without that mark is stored beside it.
    first_ = index + 1;
    write({.keep_from = first_, .replace_from = first_}, true, now);
  } else {
    throw Failure(
        fmt::format("the log holds entries {} to {}, which do not go on from the checkpoint at {}: restore "
                    "dataDir and dataLogDir from the same backup",
                    first_, first_ + stored.entries.size() - 1, index));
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
  vote_ = vote;
  write({.vote = vote}, true, now);
}

void Log::replace(LogIndex from, std::vector<LogEntry> entries, bool silences, Instant now) {
  ROOKERY_CHECK(from > checkpoint_.index && from <= last() + 1);
  if (from <= last()) {
    for (; last() >= from; slots_.pop_back()) drop_payload(slots_.back());
    memberships_.erase(memberships_.lower_bound(from), memberships_.end());
    durable_ = std::min(durable_, last());
    released_ = std::min(released_, last());
    // A queued write of what is now replaced must not pass for the replacement, even if that is the same entry again.
    if (safeguards_.keep(Safeguard::void_stale_writes)) {
      for (Write& queued : writes_) queued.durable_to = std::min(queued.durable_to, last());
    }
  }
  for (const LogEntry& entry : entries) push(entry);
  write({.replace_from = from, .entries = std::move(entries)}, silences, now);
}

void Log::compact(const Position& checkpoint, LogIndex keep_from, Instant now) {
  checkpoint_ = checkpoint;
  memberships_.erase(memberships_.begin(), memberships_.find(checkpoint.membership_index));
  if (keep_from <= first_) return;
  for (; first_ < keep_from; ++first_, slots_.pop_front()) drop_payload(slots_.front());
  write({.keep_from = first_}, false, now);
}

void Log::on_written(std::size_t writes) {
  for (; writes > 0; --writes, writes_.pop_front()) {
    durable_ = std::max(durable_, std::min(writes_.front().durable_to, last()));
    if (writes_.front().silences) --silencing_writes_;
  }
}

LogIndex Log::reach(LogIndex end, std::size_t bytes, LogIndex lowest) const {
  LogIndex from = end + 1;
  for (std::size_t total = 0; from > std::max(first_, lowest); --from) {
    total += slots_[from - 1 - first_].bytes + entry_overhead_bytes;
    if (total > bytes) break;
  }
  return from;
}

void Log::release_payloads(LogIndex unneeded) {
  released_ = std::max(released_, first_ - 1);
  while (released_ < durable_ && (released_ < unneeded || cached_bytes_ > cache_bytes)) {
    Slot& slot = slots_[++released_ - first_];
    if (slot.entry.kind == EntryKind::command) drop_payload(slot);
  }
}

std::optional<Instant> Log::oldest_write() const {
  if (writes_.empty()) return std::nullopt;
  return writes_.front().queued;
}

void Log::push(LogEntry entry) {
  const std::size_t bytes = entry.payload ? entry.payload->size() : 0;
  if (entry.kind == EntryKind::membership && last() >= checkpoint_.index)
    memberships_[last() + 1] = Membership::decode(*entry.payload);
  slots_.push_back({std::move(entry), bytes});
  cached_bytes_ += bytes;
}

void Log::write(LogWrite write, bool silences, Instant now) {
  writes_.push_back({last(), silences, now});
  if (silences) ++silencing_writes_;
  disk_.write_log(std::move(write));
}

void Log::drop_payload(Slot& slot) {
  if (std::exchange(slot.entry.payload, nullptr)) cached_bytes_ -= slot.bytes;
}

}  // namespace rookery::replica
