#pragma once

#include <functional>
#include <memory>

#include "base/durable.hpp"
#include "store/database.hpp"

namespace rookery::store {

/// The checkpoint's records and the history's blocks, in a column family each.
///
/// Nothing goes through a WAL or a memtable: a checkpoint is written as one table for each family, and RocksDB takes
/// in both with one atomic change to its manifest.
class StateDb {
 public:
  StateDb(const Files& files, const Path& folder, bool is_new, Health& health);

  void load(const std::function<void(Table, std::uint64_t, std::string_view)>& visit) const;
  Buffer read_block(BlockNumber number) const;
  void save(Checkpoint& checkpoint);

 private:
  using Family = std::unique_ptr<rocksdb::ColumnFamilyHandle>;

  template <class Fill>
  rocksdb::IngestExternalFileArg write_table(const Family& family, const Fill& fill) const;
  void wait_for_compaction() const;
  void drop_blocks_before(BlockNumber number);

  Files files_;
  Path path_;
  const Health& health_;
  std::unique_ptr<rocksdb::DB> database_;
  Family records_;
  Family history_;
  BlockNumber blocks_kept_from_ = 0;
};

}  // namespace rookery::store
