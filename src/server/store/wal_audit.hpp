#pragma once

// None of RocksDB's recovery modes both accepts a torn last write and refuses damage, and recovery deletes the
// evidence. So the WAL is audited first. The audit relies on each write being synced before the next one starts.

#include <cstdint>
#include <memory>

#include "server/store/files.hpp"

namespace rocksdb {
class RandomRWFile;
}

namespace rookery::store {

/// RocksDB numbers every change that it is given, without gaps.
using Sequence = std::uint64_t;

/// Whether the operator has left word in `folder` to go on without writes that are lost.
bool loss_is_accepted(const Files& files, const Path& folder);

/// Returns the last change that the log in `folder` holds, where its tables hold those up to `flushed`.
///
/// Throws Failure if a write that was synced is lost, unless the operator has accepted that: then the WAL is cut back
/// to what comes before the loss.
Sequence audit_wal(const Files& files, const Path& folder, Sequence flushed);

/// A note outside the WAL of how far it was synced, which tells a damaged end from a torn one. The note itself is not
/// synced, so after a power cut it may be behind. It is never ahead.
class Mark {
 public:
  /// Starts the mark afresh, which uses up an operator's acceptance of a loss.
  Mark(const Files& files, const Path& folder, Sequence synced);
  ~Mark();

  void advance(Sequence synced);

 private:
  Path path_;
  std::unique_ptr<rocksdb::RandomRWFile> file_;
};

}  // namespace rookery::store
