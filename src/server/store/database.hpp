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

/// Remembers the store's first failure, on whichever thread it happened. The store refuses all writes after a failure.
class FirstFailure {
 public:
  void record(const Failure& failure);
  bool has_failed() const;
  void throw_if_failed() const;

  /// Runs `work`. If `work` throws a Failure, records it and throws the store's first failure.
  template <class Work>
  auto guard(const Work& work) {
    try {
      return work();
    } catch (const Failure& failure) {
      // This failure may be only the effect of an earlier one on another thread, so the earlier one is reported.
      record(failure);
      throw_if_failed();
      throw;
    }
  }

 private:
  mutable std::mutex mutex_;
  std::optional<std::string> message_;
};

/// Returns an Env that works like `base`, but deletes no file once the store has failed. A null `base` means the real
/// disk.
///
/// When the sync of its manifest fails, RocksDB deletes the tables that it was ingesting. The manifest may have
/// reached the disk all the same, and would then name files that are gone.
std::unique_ptr<rocksdb::Env> keeping_files_after_failure(rocksdb::Env* base, const FirstFailure& first_failure);

/// A RocksDB key: one byte for the kind of record, then a big-endian number. Keys therefore sort by kind and number.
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

/// With these options, a background job that fails is recorded in `first_failure` and is never retried.
rocksdb::DBOptions database_options(rocksdb::Env& env, const Path& folder, FirstFailure& first_failure);

/// These options turn off the block cache, because the tree is in memory anyway. They also turn off compression,
/// because processor time is scarcer than disk space.
rocksdb::ColumnFamilyOptions family_options(std::size_t block_bytes);

/// Throws Failure if the database in `folder` is missing. RocksDB itself would report only an invalid argument.
void require_database(const Files& files, const Path& folder);

}  // namespace rookery::store
