#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "member/replica/log.hpp"

namespace rookery::replica {

/// Reads back the payloads that are no longer in memory. That runs in the background, since the disk may be slow.
///
/// Each consumer goes through the log in order: this member as it applies entries, and each follower that the leader
/// sends entries to. A consumer is named by its disk. It has a window of a few MiB that is read ahead of it, and at
/// most one read under way. So a disk that hangs costs neither memory nor processor time.
class LogReader {
 public:
  /// `on_read` is called when a read for that consumer has finished.
  LogReader(const Log& log, LogDisk& disk, BackgroundJobs& jobs, std::function<void(DiskId)> on_read)
      : log_(log), disk_(disk), jobs_(jobs), on_read_(std::move(on_read)) {}

  /// Returns the entry with its payload, or null if that is not in memory. The log must have the entry.
  const LogEntry* find(DiskId consumer, LogIndex index) const;
  /// Says that the consumer needs the entries from `next` on. Starts to read those that are not in memory.
  void seek(DiskId consumer, LogIndex next);
  /// Frees what has been read for the consumer.
  void forget(DiskId consumer);
  /// The first entry that is being read, if any is. The log must keep it, and all later ones, until the read is done.
  std::optional<LogIndex> first_being_read() const;

 private:
  struct Window {
    LogIndex first = 0;
    std::deque<LogEntry> entries;
    std::size_t bytes = 0;
    std::optional<LogIndex> reading_from;

    LogIndex end() const { return first + entries.size(); }
    void move_to(LogIndex next);
  };

  bool is_freed(LogIndex index) const;
  void start_read(DiskId consumer, Window& window);
  void finish_read(DiskId consumer, std::vector<LogEntry> entries);

  const Log& log_;
  LogDisk& disk_;
  BackgroundJobs& jobs_;
  std::function<void(DiskId)> on_read_;
  std::map<DiskId, Window> windows_;
};

}  // namespace rookery::replica
