#pragma once

// A backup is a line that names the format, and then pages of a checkpoint's records, each as the server sent it: an
// int length, the bytes, and the CRC-32 of the whole file up to there. An empty page ends it.

#include <cstdint>
#include <string_view>

#include "member/state/machine.hpp"
#include "offline/files.hpp"
#include "offline/progress.hpp"
#include "offline/records.hpp"

namespace rookery::offline {

struct BackupSummary {
  std::uint64_t nodes = 0;
  Zxid zxid{};
};

class BackupWriter {
 public:
  explicit BackupWriter(NewFile& file);

  /// `records` is one or more encoded wire::CheckpointRecord.
  void add(std::string_view records);
  /// Ends the file, reads it back and commits it.
  BackupSummary finish(const Progress& progress = no_progress);

 private:
  void write(std::string_view bytes);

  NewFile& file_;
  std::uint32_t sum_ = 0;
};

/// Reads a page at a time, and gives `visit` the records of the state: those that mean something to another ensemble.
/// Throws Failure, perhaps after some visits, unless the file is a whole backup.
BackupSummary read_backup(const Path& path, const VisitRecord& visit, const Progress& progress = no_progress);

/// Fills a new machine.
void load_backup(const Path& path, state::Machine& machine, const Progress& progress = no_progress);

}  // namespace rookery::offline
