#pragma once

#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "member/host.hpp"

namespace rookery::test {

/// store::Store in memory. A write becomes durable only when the test finishes it, and a crash loses the others.
class MemoryDisk {
 public:
  void load_checkpoint(const member::Host::VisitRecord& visit) const;
  StoredLog load_log(LogIndex checkpointed) const;
  LogEntry read_entry(LogIndex index) const { return entries_.at(index - first_); }
  Buffer read_block(BlockNumber number) const;
  std::unique_ptr<SnapshotReader> read_snapshot() const;
  std::unique_ptr<SnapshotWriter> write_snapshot();

  void begin_log_write(LogWrite write) { log_writes_.push_back(std::move(write)); }
  void begin_save(Checkpoint checkpoint);

  std::size_t unfinished_log_writes() const { return log_writes_.size(); }
  bool is_saving() const { return saving_.has_value(); }

  /// Makes the oldest unfinished writes durable, and returns how many they were.
  std::size_t finish_log_writes(std::size_t most = std::numeric_limits<std::size_t>::max());
  void finish_save();
  void crash();

  LogIndex last_index() const { return first_ + entries_.size() - 1; }
  /// That entry is durable, or the log has been trimmed past it.
  bool has_held(LogIndex index, Term term) const {
    return index < first_ || (index <= last_index() && read_entry(index).term == term);
  }
  std::size_t checkpoints_saved() const { return checkpoints_saved_; }
  std::size_t blocks_read() const { return blocks_read_; }

 private:
  using Records = std::map<std::pair<Table, std::uint64_t>, std::string>;
  class Reader;
  class Writer;

  void apply(const LogWrite& write);

  Vote vote_;
  LogIndex first_ = 1;
  std::deque<LogEntry> entries_;
  Records records_;
  std::map<BlockNumber, std::string> blocks_;

  std::deque<LogWrite> log_writes_;
  std::optional<Checkpoint> saving_;
  std::size_t checkpoints_saved_ = 0;
  mutable std::size_t blocks_read_ = 0;
};

}  // namespace rookery::test
