#include "server/store/state_db.hpp"

#include <fmt/core.h>
#include <rocksdb/convenience.h>
#include <rocksdb/sst_file_writer.h>

#include <algorithm>
#include <boost/sort/pdqsort/pdqsort.hpp>
#include <chrono>
#include <thread>

#include "server/store/table_file.hpp"

namespace rookery::store {
namespace {

/// RocksDB compacts the tables of records once there are this many. A higher number would mean less rewriting, but a
/// slower start.
constexpr int tables_before_compaction = 16;
/// A checkpoint waits while there are this many tables of records, because a compaction opens all its tables at once.
constexpr std::size_t most_tables = 40;

/// Every table of records starts with this key, so that all of them overlap. RocksDB 7 gives an ingested table a new
/// sequence number only if it overlaps an older table, and it orders the tables by those numbers.
Key anchor_key() { return {0, 0}; }
/// The key under which `history_base_` is stored. It sorts after all the checkpoint's records.
Key history_base_key() { return {0xff, 0}; }

rocksdb::ColumnFamilyOptions records_options() {
  rocksdb::ColumnFamilyOptions options = family_options(64 << 10);
  options.compaction_style = rocksdb::kCompactionStyleUniversal;
  options.num_levels = 1;
  options.level0_file_num_compaction_trigger = tables_before_compaction;
  options.compaction_options_universal.size_ratio = 20;
  options.compaction_options_universal.min_merge_width = 4;
  return options;
}

/// Tables of history never overlap, so each goes straight to the last level, from which whole files can be deleted.
rocksdb::ColumnFamilyOptions history_options() {
  rocksdb::ColumnFamilyOptions options = family_options(4 << 10);
  options.num_levels = 2;
  options.disable_auto_compactions = true;
  return options;
}

}  // namespace

/// Reads the checkpoint that was current when the reader was made. Later checkpoints do not disturb it, because a
/// RocksDB iterator pins the tables that it reads.
class StateDb::CheckpointReader final : public SnapshotReader {
 public:
  explicit CheckpointReader(const StateDb& state)
      : state_(state), iterator_(state.database_->NewIterator({}, state.records_.get())) {
    iterator_->Seek(Key(anchor_key().kind() + 1, 0).slice());
  }

  /// Visits the next records until `visit` returns false or the checkpoint ends.
  void walk(const auto& visit) {
    for (bool wanted = true; wanted && iterator_->Valid(); iterator_->Next()) {
      const Key key(iterator_->key());
      if (key.kind() == history_base_key().kind()) break;
      wanted = visit(static_cast<Table>(key.kind()), key.number(), iterator_->value().ToStringView());
    }
    require(iterator_->status(), state_.path_);
  }

  RecordSet read(std::size_t bytes) override {
    RecordSet found;
    state_.first_failure_.guard([&] {
      walk([&](Table table, std::uint64_t id, std::string_view value) {
        std::ranges::copy(value, found.put(table, id, value.size()));
        return found.bytes() + found.records().size() * sizeof(RecordSet::Record) < bytes;
      });
    });
    return found;
  }

 private:
  const StateDb& state_;
  std::unique_ptr<rocksdb::Iterator> iterator_;
};

/// Writes one table file, for RocksDB to ingest. Keys must be added in ascending order.
class StateDb::TableWriter {
 public:
  TableWriter(const StateDb& state, const Family& family, const std::string& name)
      : file_(state.path_ / (name + std::string(incoming_suffix))),
        family_(family.get()),
        writer_(rocksdb::EnvOptions(state.database_->GetDBOptions()), state.database_->GetOptions(family_), family_) {
    // Ingestion makes a hard link, so a leftover file of this name may be a live table. It must not be overwritten.
    state.files_.remove_if_present(file_);
    require(writer_.Open(file_), file_);
  }

  const Path& file() const { return file_; }
  void put(const Key& key, const rocksdb::Slice& value) { require(writer_.Put(key.slice(), value), file_); }
  void erase(const Key& key) { require(writer_.Delete(key.slice()), file_); }
  /// Deletes a range of keys from older tables. Records in this same table are not affected.
  void erase(const Key& from, const Key& end) { require(writer_.DeleteRange(from.slice(), end.slice()), file_); }

  rocksdb::IngestExternalFileArg finish() {
    require(writer_.Finish(), file_);
    rocksdb::IngestExternalFileArg table;
    table.column_family = family_;
    table.external_files = {file_};
    table.options.move_files = true;
    table.options.write_global_seqno = false;
    return table;
  }

 private:
  Path file_;
  rocksdb::ColumnFamilyHandle* family_;
  rocksdb::SstFileWriter writer_;
};

/// Replaces the checkpoint with a snapshot from another member.
class StateDb::SnapshotInstaller final : public SnapshotWriter {
 public:
  explicit SnapshotInstaller(StateDb& state)
      : state_(state), table_(state, state.records_, fmt::format("snapshot-{}", ++state.snapshots_begun_)) {
    table_.erase(anchor_key(), history_base_key());
    table_.put(anchor_key(), {});
  }

  /// An error is ignored here, because the next start removes the file.
  ~SnapshotInstaller() override { state_.files_.env().DeleteFile(table_.file()).PermitUncheckedError(); }

  void write(Table table, std::uint64_t id, std::string_view value) override {
    state_.first_failure_.guard([&] { table_.put({static_cast<std::uint8_t>(table), id}, value); });
  }

  void commit() override {
    state_.first_failure_.guard([&] {
      state_.wait_for_compaction();
      const std::uint64_t base = state_.history_end();
      table_.put(history_base_key(), Key(0, base).slice());
      require(state_.database_->IngestExternalFiles({table_.finish()}), state_.path_);
      state_.history_base_ = base;
      state_.drop_blocks_before(0);
    });
  }

 private:
  StateDb& state_;
  TableWriter table_;
};

StateDb::StateDb(const Files& files, const Folders& folders, FirstFailure& first_failure)
    : files_(files), path_(database_in(folders.state())), first_failure_(first_failure) {
  if (!folders.is_new()) require_database(files_, path_);
  rocksdb::DBOptions options = database_options(files_.env(), path_, first_failure);
  options.create_if_missing = folders.is_new();
  options.create_missing_column_families = folders.is_new();
  options.max_background_compactions = 2;  // Small compactions can then run during a full one.

  const std::vector<rocksdb::ColumnFamilyDescriptor> families{{rocksdb::kDefaultColumnFamilyName, records_options()},
                                                              {"history", history_options()}};
  std::vector<rocksdb::ColumnFamilyHandle*> handles;
  rocksdb::DB* opened = nullptr;
  require(folders.is_read_only() ? rocksdb::DB::OpenForReadOnly(options, path_, families, &handles, &opened)
                                 : rocksdb::DB::Open(options, path_, families, &handles, &opened),
          path_);
  database_.reset(opened);
  records_.reset(handles[0]);
  history_.reset(handles[1]);
  history_base_ = read_history_base();
  if (folders.is_read_only()) return;

  // A crash may have left tables that were never ingested, and history blocks that a snapshot made obsolete.
  for (const std::string& name : files_.list(path_)) {
    if (name.ends_with(incoming_suffix)) files_.remove_if_present(path_ / name);
  }
  drop_blocks_before(0);
}

std::uint64_t StateDb::read_history_base() const {
  rocksdb::PinnableSlice value;
  const rocksdb::Status status = database_->Get({}, records_.get(), history_base_key().slice(), &value);
  if (status.IsNotFound()) return 0;
  require(status, path_);
  return Key(value).number();
}

std::uint64_t StateDb::history_end() const {
  const std::unique_ptr<rocksdb::Iterator> last(database_->NewIterator({}, history_.get()));
  last->SeekToLast();
  require(last->status(), path_);
  return std::max(keys_kept_from_, last->Valid() ? Key(last->key()).number() + 1 : 0);
}

void StateDb::load(const std::function<void(Table, std::uint64_t, std::string_view)>& visit) const {
  CheckpointReader(*this).walk([&](Table table, std::uint64_t id, std::string_view value) {
    visit(table, id, value);
    return true;
  });
}

std::unique_ptr<SnapshotReader> StateDb::read_snapshot() const { return std::make_unique<CheckpointReader>(*this); }
std::unique_ptr<SnapshotWriter> StateDb::write_snapshot() { return std::make_unique<SnapshotInstaller>(*this); }

Buffer StateDb::read_block(BlockNumber number) const {
  rocksdb::PinnableSlice value;
  const rocksdb::Status status = database_->Get({}, history_.get(), block_key(number).slice(), &value);
  if (status.IsNotFound()) throw damaged(path_, fmt::format("block {} of the history is missing", number));
  require(status, path_);
  Buffer block;
  block.append(value.ToStringView());
  return block;
}

void StateDb::save(Checkpoint& checkpoint) {
  wait_for_compaction();

  auto& records = checkpoint.records.records();
  // After many creates or deletes the records are nearly in order, apart from a few at the front. That pattern drives
  // std::sort into its heapsort fallback, which takes nearly three times as long as pdqsort.
  boost::sort::pdqsort(records.begin(), records.end(), [](const auto& left, const auto& right) {
    return std::pair(left.table, left.id) < std::pair(right.table, right.id);
  });
  TableWriter changes(*this, records_, "records");
  changes.put(anchor_key(), {});
  for (const RecordSet::Record& record : records) {
    const Key key(static_cast<std::uint8_t>(record.table), record.id);
    record.erased ? changes.erase(key) : changes.put(key, checkpoint.records.value(record));
  }
  std::vector tables{changes.finish()};
  if (!checkpoint.new_blocks.empty()) {
    TableWriter blocks(*this, history_, "history");
    for (const HistoryBlock& block : checkpoint.new_blocks) blocks.put(block_key(block.number), block.bytes->view());
    tables.push_back(blocks.finish());
  }
  require(database_->IngestExternalFiles(tables), path_);
  drop_blocks_before(checkpoint.keep_blocks_from);
}

void StateDb::wait_for_compaction() const {
  // When compaction falls behind, RocksDB stalls ordinary writes but not ingestion. So the waiting is done here.
  for (;;) {
    first_failure_.throw_if_failed();
    rocksdb::ColumnFamilyMetaData family;
    database_->GetColumnFamilyMetaData(records_.get(), &family);
    if (family.file_count < most_tables) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

void StateDb::drop_blocks_before(BlockNumber number) {
  const Key key = block_key(number);
  if (key.number() <= keys_kept_from_) return;
  const rocksdb::Slice end = key.slice();
  require(rocksdb::DeleteFilesInRange(database_.get(), history_.get(), nullptr, &end, /*include_end=*/false), path_);
  keys_kept_from_ = key.number();
}

}  // namespace rookery::store
