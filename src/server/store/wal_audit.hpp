#pragma once

// Checks RocksDB's write-ahead log (WAL) before RocksDB opens it. A last write that a crash has torn is normal, but
// damage to a synced write must stop the start. None of RocksDB's recovery modes tells the two apart, and its recovery
// deletes the damaged files. The audit relies on each write being synced before the next one starts.

#include <cstdint>
#include <memory>

#include "server/store/files.hpp"

namespace rocksdb {
class RandomRWFile;
}

namespace rookery::store {

/// RocksDB's sequence number. Each put or delete gets the next one, without gaps.
using Sequence = std::uint64_t;

/// Whether the operator has created the file ACCEPT_LOSS in `folder`, to start in spite of lost writes.
bool loss_is_accepted(const Files& files, const Path& folder);

/// Returns the last sequence number that the database in `folder` holds. `flushed` is the last one in its tables.
///
/// Throws Failure if a synced write has been lost. If the operator has accepted the loss, the WAL is instead truncated
/// before the first lost write.
Sequence audit_wal(const Files& files, const Path& folder, Sequence flushed);

/// The file MARK, which records how far the WAL has been synced. A WAL that ends before the mark has been damaged, and
/// not merely torn by a crash. Updates of the mark are not synced, so after a power cut the mark may be behind the WAL.
/// It is never ahead.
class SyncMark {
 public:
  /// Writes a new MARK file. Also removes ACCEPT_LOSS, so that an operator's acceptance holds for only one start.
  SyncMark(const Files& files, const Path& folder, Sequence synced);
  ~SyncMark();

  void advance(Sequence synced);

 private:
  Path path_;
  std::unique_ptr<rocksdb::RandomRWFile> file_;
};

}  // namespace rookery::store
