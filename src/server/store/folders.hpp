#pragma once

#include <optional>

#include "server/store/files.hpp"
#include "server/store/store.hpp"

namespace rookery::store {

/// An exclusive flock on a folder. It also excludes a second store in the same process.
class FolderLock {
 public:
  explicit FolderLock(const Path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int descriptor_;
};

/// The two halves of a store: the state folder and the log folder. Before RocksDB opens them, the constructor locks
/// both, and checks that they belong together and that this release can read their format.
///
/// A new store is made in four steps, each of which can be repeated after a crash:
///
/// 1. The state folder gets its FORMAT file, under the name FORMAT.new.
/// 2. The log folder gets its FORMAT file.
/// 3. The caller creates the two databases.
/// 4. `finish` renames FORMAT.new to FORMAT. From then on the store exists.
///
/// A store that an import or a restore fills has the file UNFINISHED during all four steps. That file keeps a server
/// from starting on the folders if the filling is interrupted.
class Folders {
 public:
  Folders(const Files& files, const Location& location, Purpose purpose);

  /// Throws the Failure that the constructor would, and changes no file.
  static void check(const Files& files, const Location& location, Purpose purpose);

  const Path& state() const { return state_; }
  const Path& log() const { return log_; }
  std::uint64_t store_id() const { return store_id_; }

  /// Whether the databases still have to be created. If so, call `finish` once they are open.
  bool is_new() const { return is_new_; }
  void finish() const;

  bool is_read_only() const { return purpose_ == Purpose::read; }

 private:
  struct Uninspected {};
  Folders(const Files& files, const Location& location, Purpose purpose, Uninspected /*tag*/);

  /// Locks the folders that exist and reads the store's id. Returns whether they hold a finished store, and throws
  /// Failure if they cannot be used for `purpose_`.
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

/// Returns the folder of RocksDB's own files within the state folder or the log folder.
inline Path database_in(const Path& half) { return half / "db"; }

}  // namespace rookery::store
