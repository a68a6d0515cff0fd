#pragma once

// What the store's two RocksDB databases have in common.

#include <rocksdb/db.h>

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "server/store/files.hpp"

namespace rookery::store {

/// Remembers the store's first failure, on whichever thread it happened.
class Health {
 public:
  void fail(const Failure& failure);
  bool has_failed() const;
  /// Throws that failure, if there was one.
  void check() const;

  /// Runs `work`, and bars all later writes if it fails.
  template <class Work>
  auto watch(const Work& work) {
    try {
      return work();
    } catch (const Failure& failure) {
      // What went wrong on another thread first is the cause, and this may be only its effect.
      fail(failure);
      check();
      throw;
    }
  }

 private:
  mutable std::mutex mutex_;
  std::optional<std::string> message_;
};

/// `base`, or the real disk if that is null, but for deleting nothing once `health` has failed.
///
/// When the sync of its manifest fails, RocksDB deletes the tables that it was ingesting. The manifest may have
/// reached the disk all the same, and would then name files that are gone.
std::unique_ptr<rocksdb::Env> keeping_files_after_failure(rocksdb::Env* base, const Health& health);

/// A byte for the kind of record, and a big-endian number: keys sort as (kind, number) does.
class Key {
 public:
  Key(std::uint8_t kind, std::uint64_t number);
  explicit Key(const rocksdb::Slice& stored);

  std::uint8_t kind() const { return static_cast<std::uint8_t>(bytes_[0]); }
  std::uint64_t number() const;
  rocksdb::Slice slice() const { return {bytes_.data(), bytes_.size()}; }

 private:
  std::array<char, 1 + sizeof(std::uint64_t)> bytes_{};
};

/// A background job that fails is reported to `health`, and never retried.
rocksdb::DBOptions database_options(rocksdb::Env& env, const Path& folder, Health& health);

/// No compression and no cache: the tree is in memory, and the processor is scarcer than the disk.
rocksdb::ColumnFamilyOptions family_options(std::size_t block_bytes);

/// Throws Failure if the database in `folder` is gone, which RocksDB would report as a bad argument.
void require_database(const Files& files, const Path& folder);

}  // namespace rookery::store
