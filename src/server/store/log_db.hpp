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

/// The vote and the log's entries.
///
/// Most entries reach the disk once, in the WAL: a trim flushes the memtable, and a flush leaves out what is trimmed.
/// The rest go to tables that are never compacted, and are deleted whole.
class LogDb {
 public:
  LogDb(const Files& files, const Folders& folders, Health& health);
  ~LogDb();

  StoredLog load(LogIndex checkpointed);
  LogEntry read(LogIndex index) const;
  void write(std::span<const LogWrite> writes);

 private:
  struct Head {
    Vote vote;
    LogIndex first = 1;
    LogIndex end = 1;
  };
  class Sweeper;

  rocksdb::Options make_options(Health& health);
  Head read_head() const;
  LogEntry decode(const rocksdb::Slice& value, bool keep_command) const;
  void add_to_batch(const LogWrite& write);
  void drop_trimmed_tables(rocksdb::DB& database) const;

  Path path_;
  std::unique_ptr<rocksdb::Env> env_;
  bool loss_accepted_;
  Head head_;
  std::atomic<LogIndex> durable_first_ = 0;
  rocksdb::WriteBatch batch_;
  std::size_t unflushed_bytes_ = 0;
  std::optional<Mark> mark_;
  std::unique_ptr<rocksdb::DB> database_;  ///< Last, because its threads use the members above.
};

}  // namespace rookery::store
