#pragma once

#include <functional>
#include <memory>

#include "base/durable.hpp"
#include "server/store/database.hpp"
#include "server/store/folders.hpp"

namespace rookery::store {

/// The checkpoint's records and the history's blocks, in a column family each.
///
/// Nothing goes through a WAL or a memtable: a checkpoint is written as one table for each family, and RocksDB takes
/// in both with one atomic change to its manifest. A snapshot is one table of records that deletes all others.
class StateDb {
 public:
  StateDb(const Files& files, const Folders& folders, Health& health);

  void load(const std::function<void(Table, std::uint64_t, std::string_view)>& visit) const;
  Buffer read_block(BlockNumber number) const;
  void save(Checkpoint& checkpoint);
  std::unique_ptr<SnapshotReader> read_snapshot() const;
  std::unique_ptr<SnapshotWriter> write_snapshot();

 private:
  using Family = std::unique_ptr<rocksdb::ColumnFamilyHandle>;

  class Cursor;
  class Draft;
  class Replacement;

  Key block_key(BlockNumber number) const { return {0, history_base_ + number}; }
  std::uint64_t read_history_base() const;
  std::uint64_t history_end() const;
  void wait_for_compaction() const;
  void drop_blocks_before(BlockNumber number);

  Files files_;
  Path path_;
  Health& health_;
  std::unique_ptr<rocksdb::DB> database_;
  Family records_;
  Family history_;
  /// Added to a block's number to make its key. A snapshot moves it past every stored block, which drops the whole
  /// history in the same atomic step.
  std::uint64_t history_base_ = 0;
  std::uint64_t keys_kept_from_ = 0;
  std::uint64_t snapshots_begun_ = 0;
};

}  // namespace rookery::store
