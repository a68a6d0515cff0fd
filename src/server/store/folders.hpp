#pragma once

#include <optional>

#include "server/store/files.hpp"
#include "server/store/store.hpp"

namespace rookery::store {

/// Keeps everyone else out of a folder, in this process too.
class FolderLock {
 public:
  explicit FolderLock(const Path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int descriptor_;
};

/// The two halves of a store, locked, and known to belong together and to be in our format before RocksDB sees them.
///
/// A new store is made in steps that can each be repeated after a crash: the state's FORMAT under a provisional name,
/// the log's FORMAT, the databases, and last the rename that `finish` does. One that is to be filled is
/// marked as unfinished throughout, so that no server starts empty on what an interruption leaves.
class Folders {
 public:
  Folders(const Files& files, const Location& location, Purpose purpose);

  /// Throws the Failure that the constructor would, and changes no file.
  static void check(const Files& files, const Location& location, Purpose purpose);

  const Path& state() const { return state_; }
  const Path& log() const { return log_; }
  std::uint64_t store_id() const { return store_id_; }

  /// The databases are still to be made. Call `finish` once they are open.
  bool is_new() const { return is_new_; }
  void finish() const;

  bool is_read_only() const { return purpose_ == Purpose::read; }

 private:
  struct Uninspected {};
  Folders(const Files& files, const Location& location, Purpose purpose, Uninspected /*tag*/);

  /// Locks what exists, takes the id that it finds, and says whether the store is finished.
  bool inspect();
  std::optional<std::uint64_t> read_store_id(const Path& file) const;
  void refuse_zookeeper_files(const Path& folder) const;

  Files files_;
  Purpose purpose_;
  Path state_;
  Path log_;
  std::optional<FolderLock> state_lock_;
  std::optional<FolderLock> log_lock_;
  std::uint64_t store_id_ = 0;
  bool is_new_ = false;
};

/// Where RocksDB's own files are, in either half.
inline Path database_in(const Path& half) { return half / "db"; }

}  // namespace rookery::store
