#include "server/store/log_db.hpp"

#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>
#include <rocksdb/listener.h>

#include <algorithm>

#include "server/store/store.pb.h"
#include "server/store/wal_file.hpp"

namespace rookery::store {
namespace {

/// This is more than is usually written between two trims (checkpointBytes, 16 MiB by default). So a flush is started
/// by a trim, and not by a full memtable.
constexpr std::size_t memtable_bytes = 24 << 20;
/// A trim flushes only after this much has been written, or a quiet server would make a table for every few entries.
constexpr std::size_t least_flush_bytes = 1 << 20;
/// The WriteBatch keeps its memory from one write to the next, unless it has grown beyond this size.
constexpr std::size_t kept_batch_bytes = 4 << 20;

/// The key of the Head record sorts before all entries' keys. So a table's largest key is that of its last entry, which
/// shows when the table can be deleted.
constexpr LogIndex head_index = 0;
Key key_of(LogIndex index) { return {0, index}; }

/// Encodes the part of a proto::Entry that comes before the payload's bytes. The payload can then go straight into the
/// WriteBatch, without first being copied into a protobuf message.
std::string entry_prefix(const LogEntry& entry, std::size_t payload_bytes) {
  using google::protobuf::io::CodedOutputStream;
  constexpr std::uint32_t length_delimited = 2;

  proto::Entry fields;
  fields.set_term(entry.term);
  fields.set_kind(static_cast<std::uint32_t>(entry.kind));
  std::array<std::uint8_t, 16> start{};
  std::uint8_t* end =
      CodedOutputStream::WriteTagToArray(proto::Entry::kPayloadFieldNumber << 3 | length_delimited, start.data());
  end = CodedOutputStream::WriteVarint64ToArray(payload_bytes, end);
  return fields.SerializeAsString().append(start.data(), end);
}

/// Returns the tables, oldest first.
std::vector<rocksdb::LiveFileMetaData> list_tables(rocksdb::DB& database) {
  std::vector<rocksdb::LiveFileMetaData> tables;
  database.GetLiveFilesMetaData(&tables);
  std::ranges::sort(tables, {}, &rocksdb::LiveFileMetaData::largest_seqno);
  return tables;
}

/// Returns the highest sequence number in the tables, without changing any file.
Sequence flushed_sequence(rocksdb::Options options, const Path& folder) {
  options.wal_dir = folder;  // There is no WAL here, so none is replayed.
  rocksdb::DB* opened = nullptr;
  require(rocksdb::DB::OpenForReadOnly(options, database_in(folder), &opened), database_in(folder));
  const std::unique_ptr<rocksdb::DB> database(opened);
  const auto tables = list_tables(*database);
  return tables.empty() ? 0 : tables.back().largest_seqno;
}

}  // namespace

/// Deletes trimmed tables after each flush. It runs on RocksDB's flush thread, so no write waits for the deletion.
class LogDb::TableDeleter : public rocksdb::EventListener {
 public:
  TableDeleter(const LogDb& log, FirstFailure& first_failure) : log_(log), first_failure_(first_failure) {}

  void OnFlushCompleted(rocksdb::DB* database, const rocksdb::FlushJobInfo& /*flush*/) override {
    try {
      log_.drop_trimmed_tables(*database);
    } catch (const Failure& failure) {
      first_failure_.record(failure);
    }
  }

 private:
  const LogDb& log_;
  FirstFailure& first_failure_;
};

LogDb::LogDb(const Files& files, const Folders& folders, FirstFailure& first_failure)
    : path_(database_in(folders.log())),
      env_(with_zeroed_wals(files.env())),
      loss_accepted_(loss_is_accepted(files, folders.log())) {
  const Path& folder = folders.log();
  if (loss_accepted_ && folders.is_read_only()) {
    throw Failure(fmt::format("ACCEPT_LOSS in {} asks for the log to be cut back; start the server once to do that",
                              folder.string()));
  }
  rocksdb::Options options = make_options(first_failure);
  options.create_if_missing = folders.is_new();
  Sequence expected = 0;
  if (!folders.is_new()) {
    require_database(files, path_);
    expected = audit_wal(files, folder, flushed_sequence(options, folder));
  }

  rocksdb::DB* opened = nullptr;
  require(folders.is_read_only() ? rocksdb::DB::OpenForReadOnly(options, path_, &opened)
                                 : rocksdb::DB::Open(options, path_, &opened),
          path_);
  database_.reset(opened);
  const Sequence recovered = database_->GetLatestSequenceNumber();
  if (recovered < expected) throw damaged(path_, fmt::format("{} of {} changes were recovered", recovered, expected));
  if (recovered > 0) head_ = read_head();
  if (folders.is_read_only()) return;

  // Opening made a new WAL file. Its name must be durable, because the next start treats a missing WAL as lost writes.
  files.sync_folder(path_);
  mark_.emplace(files, folder, recovered);
  durable_first_ = head_.first;
  drop_trimmed_tables(*database_);
}

LogDb::~LogDb() = default;

rocksdb::Options LogDb::make_options(FirstFailure& first_failure) {
  rocksdb::Options options(database_options(*env_, path_, first_failure), family_options(16 << 10));
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kPointInTimeRecovery;
  options.write_buffer_size = memtable_bytes;
  options.disable_auto_compactions = true;
  options.avoid_flush_during_shutdown = true;
  options.max_open_files = 20;
  options.listeners.push_back(std::make_shared<TableDeleter>(*this, first_failure));
  return options;
}

LogDb::Head LogDb::read_head() const {
  std::string value;
  require(database_->Get({}, key_of(head_index).slice(), &value), path_);
  proto::LogHead head;
  if (!head.ParseFromString(value)) throw damaged(path_, "the head of the log cannot be parsed");
  return {{head.term(), head.voted_for()}, head.first(), head.end()};
}

LogEntry LogDb::decode(const rocksdb::Slice& value, bool keep_command) const {
  proto::Entry stored;
  if (!stored.ParseFromArray(value.data(), static_cast<int>(value.size())))
    throw damaged(path_, "an entry cannot be parsed");
  LogEntry entry{stored.term(), static_cast<EntryKind>(stored.kind())};
  if (keep_command || entry.kind != EntryKind::command)
    entry.payload = std::make_shared<const std::string>(std::move(*stored.mutable_payload()));
  return entry;
}

StoredLog LogDb::load(LogIndex checkpointed) {
  if (loss_accepted_ && head_.end <= checkpointed) {
    // The accepted loss has cut the log back to the checkpoint or further, so the log restarts after the checkpoint.
    const LogWrite skip_ahead{.keep_from = checkpointed + 1};
    write({&skip_ahead, 1});
  }
  if (head_.first - 1 > checkpointed) {
    throw Failure(fmt::format("the log in {} starts at entry {}, but the checkpoint in dataDir ends at {}; {}",
                              path_.string(), head_.first, checkpointed, restore_advice));
  }
  StoredLog log{head_.vote, head_.first};
  log.entries.reserve(head_.end - head_.first);
  const std::unique_ptr<rocksdb::Iterator> cursor(database_->NewIterator({}));
  cursor->Seek(key_of(head_.first).slice());
  for (LogIndex index = head_.first; index < head_.end; ++index, cursor->Next()) {
    require(cursor->status(), path_);
    if (!cursor->Valid() || Key(cursor->key()).number() != index)
      throw damaged(path_, fmt::format("entry {} is missing", index));
    log.entries.push_back(decode(cursor->value(), index > checkpointed));
  }
  return log;
}

LogEntry LogDb::read(LogIndex index) const {
  ROOKERY_CHECK(index != head_index);
  std::string value;
  const rocksdb::Status status = database_->Get({}, key_of(index).slice(), &value);
  if (status.IsNotFound()) throw damaged(path_, fmt::format("entry {} is missing", index));
  require(status, path_);
  return decode(value, true);
}

void LogDb::write(std::span<const LogWrite> writes) {
  if (writes.empty()) return;
  for (const LogWrite& write : writes) add_to_batch(write);

  // The head comes last in the batch. So the newest table always holds the head, and with it the highest sequence
  // number that was flushed, even if all its entries were trimmed.
  proto::LogHead head;
  head.set_term(head_.vote.term);
  head.set_voted_for(head_.vote.voted_for);
  head.set_first(head_.first);
  head.set_end(head_.end);
  require(batch_.Put(key_of(head_index).slice(), head.SerializeAsString()), path_);

  rocksdb::WriteOptions synced;
  synced.sync = true;
  require(database_->Write(synced, &batch_), path_);
  mark_->advance(database_->GetLatestSequenceNumber());

  unflushed_bytes_ += batch_.GetDataSize();
  if (batch_.GetDataSize() > kept_batch_bytes) batch_ = rocksdb::WriteBatch();
  batch_.Clear();

  const bool trimmed = durable_first_ != head_.first;
  durable_first_ = head_.first;
  if (trimmed && unflushed_bytes_ >= least_flush_bytes) {
    rocksdb::FlushOptions in_background;
    in_background.wait = false;
    in_background.allow_write_stall = true;
    require(database_->Flush(in_background), path_);
    unflushed_bytes_ = 0;
  }
}

void LogDb::add_to_batch(const LogWrite& write) {
  if (write.vote) head_.vote = *write.vote;
  if (write.keep_from && *write.keep_from > head_.first) {
    require(batch_.DeleteRange(key_of(head_.first).slice(), key_of(*write.keep_from).slice()), path_);
    head_.first = *write.keep_from;
    head_.end = std::max(head_.end, head_.first);
  }
  if (write.replace_from) {
    ROOKERY_CHECK(*write.replace_from >= head_.first && *write.replace_from <= head_.end);
    head_.end = *write.replace_from;
  }
  for (const LogEntry& entry : write.entries) {
    const rocksdb::Slice payload = entry.payload ? rocksdb::Slice(*entry.payload) : rocksdb::Slice();
    const std::string prefix = entry_prefix(entry, payload.size());
    const Key key = key_of(head_.end++);
    const rocksdb::Slice key_part = key.slice();
    const std::array<rocksdb::Slice, 2> value_parts{prefix, payload};
    require(batch_.Put(rocksdb::SliceParts(&key_part, 1), rocksdb::SliceParts(value_parts.data(), 2)), path_);
  }
}

void LogDb::drop_trimmed_tables(rocksdb::DB& database) const {
  // Tables are deleted oldest first, or an overwritten entry in an older table could become visible again. The newest
  // table is never deleted, because it holds the head.
  const auto tables = list_tables(database);
  for (std::size_t table = 0; table + 1 < tables.size(); ++table) {
    if (Key(tables[table].largestkey).number() >= durable_first_) break;
    require(database.DeleteFile(tables[table].name), path_);
  }
}

}  // namespace rookery::store
