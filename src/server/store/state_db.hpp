#pragma once

#include <functional>
#include <memory>

#include "base/durable.hpp"
#include "server/store/database.hpp"
#include "server/store/folders.hpp"

namespace rookery::store {

/// The RocksDB database that holds the checkpoint's records in one column family and the history's blocks in another.
///
/// Nothing goes through a WAL or a memtable. A checkpoint is written as one table for each family, and RocksDB ingests
/// both with one atomic change to its manifest. A snapshot from another member is written as one table of records, with
/// a range deletion that covers all older records.
class StateDb {
 public:
  StateDb(const Files& files, const Folders& folders, FirstFailure& first_failure);

  void load(const std::function<void(Table, std::uint64_t, std::string_view)>& visit) const;
  Buffer read_block(BlockNumber number) const;
  void save(Checkpoint& checkpoint);
  std::unique_ptr<SnapshotReader> read_snapshot() const;
  std::unique_ptr<SnapshotWriter> write_snapshot();

 private:
  using Family = std::unique_ptr<rocksdb::ColumnFamilyHandle>;

  class CheckpointReader;
  class TableWriter;
  class SnapshotInstaller;

  Key block_key(BlockNumber number) const { return {0, history_base_ + number}; }
  std::uint64_t read_history_base() const;
  std::uint64_t history_end() const;
  void wait_for_compaction() const;
  void drop_blocks_before(BlockNumber number);

  Files files_;
  Path path_;
  FirstFailure& first_failure_;
  std::unique_ptr<rocksdb::DB> database_;
  Family records_;
  Family history_;
  /// Added to a block's number to make its key. A snapshot moves it past every stored block, which drops the whole
  /// history in the same atomic step.
  std::uint64_t history_base_ = 0;
  std::uint64_t keys_kept_from_ = 0;  ///< The history's tables that lie wholly below this key have been deleted.
  std::uint64_t snapshots_begun_ = 0;
};

}  // namespace rookery::store
