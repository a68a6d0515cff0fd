#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>

#include "base/durable.hpp"
#include "server/store/database.hpp"
#include "server/store/folders.hpp"
#include "server/store/wal_audit.hpp"

namespace rookery::store {

/// The RocksDB database that holds Raft's term, vote and log entries.
///
/// Most entries are written to disk only once, in RocksDB's write-ahead log (WAL). The memtable is flushed right after
/// the log has been trimmed, and a flush leaves out the trimmed entries. The remaining entries go into tables. Tables
/// are never compacted: each is deleted whole once all its entries have been trimmed.
class LogDb {
 public:
  LogDb(const Files& files, const Folders& folders, FirstFailure& first_failure);
  ~LogDb();

  StoredLog load(LogIndex checkpointed);
  LogEntry read(LogIndex index) const;
  void write(std::span<const LogWrite> writes);

 private:
  /// Stored with every write. The log consists of the entries from `first` up to, but not including, `end`.
  struct Head {
    Vote vote;
    LogIndex first = 1;
    LogIndex end = 1;
  };
  class TableDeleter;

  rocksdb::Options make_options(FirstFailure& first_failure);
  Head read_head() const;
  LogEntry decode(const rocksdb::Slice& value, bool keep_command) const;
  void add_to_batch(const LogWrite& write);
  void drop_trimmed_tables(rocksdb::DB& database) const;

  Path path_;
  std::unique_ptr<rocksdb::Env> env_;
  bool loss_accepted_;
  Head head_;
  std::atomic<LogIndex> durable_first_ = 0;  ///< `head_.first` as of the last sync. RocksDB's flush thread reads it.
  rocksdb::WriteBatch batch_;
  std::size_t unflushed_bytes_ = 0;
  std::optional<SyncMark> mark_;
  std::unique_ptr<rocksdb::DB> database_;  ///< Declared last, because its threads use the members above.
};

}  // namespace rookery::store
