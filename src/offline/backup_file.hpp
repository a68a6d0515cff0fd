#pragma once

// A backup file starts with a line that names its format. Pages of a checkpoint's records follow, as the server sent
// them. Each page is stored as an int with its length, its bytes, and the CRC-32 of the whole file up to that point. An
// empty page ends the file.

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

  /// Appends a page. `records` holds one or more encoded wire::CheckpointRecord values.
  void add(std::string_view records);
  /// Ends the file, verifies it by reading it back, and only then gives it its name.
  BackupSummary finish(const Progress& progress = no_progress);

 private:
  void write(std::string_view bytes);

  NewFile& file_;
  std::uint32_t sum_ = 0;
};

/// Reads the file one page at a time, and gives `visit` the records of the replicated state. It skips the position in
/// the log and the history's index, which mean nothing to another ensemble. Throws Failure unless the file is a
/// complete backup. Some records may have been visited by then.
BackupSummary read_backup(const Path& path, const VisitRecord& visit, const Progress& progress = no_progress);

/// Loads the backup into `machine`, which must be newly constructed.
void load_backup(const Path& path, state::Machine& machine, const Progress& progress = no_progress);

}  // namespace rookery::offline
