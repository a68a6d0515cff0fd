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

/// Tables of records are merged from this many on. More of them mean less rewriting, and a slower start.
constexpr int tables_before_merge = 16;
/// A merge opens all its tables at once, so a checkpoint waits rather than add to this many.
constexpr std::size_t most_tables = 40;

/// Every table of records starts with this key. RocksDB 7 numbers an ingested table only if it overlaps an older one,
/// and the order of tables rests on those numbers.
Key anchor_key() { return {0, 0}; }
/// The one record after the checkpoint's own. Its value is the key of block 0.
Key history_base_key() { return {0xff, 0}; }

rocksdb::ColumnFamilyOptions records_options() {
  rocksdb::ColumnFamilyOptions options = family_options(64 << 10);
  options.compaction_style = rocksdb::kCompactionStyleUniversal;
  options.num_levels = 1;
  options.level0_file_num_compaction_trigger = tables_before_merge;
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

/// Walks the checkpoint that was stored when it was made: RocksDB keeps the tables under an iterator.
class StateDb::Cursor final : public SnapshotReader {
 public:
  explicit Cursor(const StateDb& state) : state_(state), at_(state.database_->NewIterator({}, state.records_.get())) {
    at_->Seek(Key(anchor_key().kind() + 1, 0).slice());
  }

  /// Goes on for as long as `visit` returns true.
  void walk(const auto& visit) {
    for (bool wanted = true; wanted && at_->Valid(); at_->Next()) {
      const Key key(at_->key());
      if (key.kind() == history_base_key().kind()) break;
      wanted = visit(static_cast<Table>(key.kind()), key.number(), at_->value().ToStringView());
    }
    require(at_->status(), state_.path_);
  }

  RecordSet read(std::size_t bytes) override {
    RecordSet found;
    state_.health_.watch([&] {
      walk([&](Table table, std::uint64_t id, std::string_view value) {
        std::ranges::copy(value, found.put(table, id, value.size()));
        return found.bytes() + found.records().size() * sizeof(RecordSet::Record) < bytes;
      });
    });
    return found;
  }

 private:
  const StateDb& state_;
  std::unique_ptr<rocksdb::Iterator> at_;
};

/// A table in the making.
class StateDb::Draft {
 public:
  Draft(const StateDb& state, const Family& family, const std::string& name)
      : file_(state.path_ / (name + std::string(draft_suffix))),
        family_(family.get()),
        writer_(rocksdb::EnvOptions(state.database_->GetDBOptions()), state.database_->GetOptions(family_), family_) {
    // This name may still be a hard link to a live table, which must not be written through.
    state.files_.remove_if_present(file_);
    require(writer_.Open(file_), file_);
  }

  const Path& file() const { return file_; }
  void put(const Key& key, const rocksdb::Slice& value) { require(writer_.Put(key.slice(), value), file_); }
  void erase(const Key& key) { require(writer_.Delete(key.slice()), file_); }
  /// Spares what this table itself holds.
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

class StateDb::Replacement final : public SnapshotWriter {
 public:
  explicit Replacement(StateDb& state)
      : state_(state), draft_(state, state.records_, fmt::format("snapshot-{}", ++state.snapshots_begun_)) {
    draft_.erase(anchor_key(), history_base_key());
    draft_.put(anchor_key(), {});
  }

  /// If this fails, the next start removes the file.
  ~Replacement() override { state_.files_.env().DeleteFile(draft_.file()).PermitUncheckedError(); }

  void write(Table table, std::uint64_t id, std::string_view value) override {
    state_.health_.watch([&] { draft_.put({static_cast<std::uint8_t>(table), id}, value); });
  }

  void commit() override {
    state_.health_.watch([&] {
      state_.wait_for_compaction();
      const std::uint64_t base = state_.history_end();
      draft_.put(history_base_key(), Key(0, base).slice());
      require(state_.database_->IngestExternalFiles({draft_.finish()}), state_.path_);
      state_.history_base_ = base;
      state_.drop_blocks_before(0);
    });
  }

 private:
  StateDb& state_;
  Draft draft_;
};

StateDb::StateDb(const Files& files, const Folders& folders, Health& health)
    : files_(files), path_(database_in(folders.state())), health_(health) {
  if (!folders.is_new()) require_database(files_, path_);
  rocksdb::DBOptions options = database_options(files_.env(), path_, health);
  options.create_if_missing = folders.is_new();
  options.create_missing_column_families = folders.is_new();
  options.max_background_compactions = 2;  // Small merges go on beside a merge of everything.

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

  // A crash may have left drafts, and the history from before a snapshot.
  for (const std::string& name : files_.list(path_)) {
    if (name.ends_with(draft_suffix)) files_.remove_if_present(path_ / name);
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
  Cursor(*this).walk([&](Table table, std::uint64_t id, std::string_view value) {
    visit(table, id, value);
    return true;
  });
}

std::unique_ptr<SnapshotReader> StateDb::read_snapshot() const { return std::make_unique<Cursor>(*this); }
std::unique_ptr<SnapshotWriter> StateDb::write_snapshot() { return std::make_unique<Replacement>(*this); }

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
  Draft changes(*this, records_, "records");
  changes.put(anchor_key(), {});
  for (const RecordSet::Record& record : records) {
    const Key key(static_cast<std::uint8_t>(record.table), record.id);
    record.erased ? changes.erase(key) : changes.put(key, checkpoint.records.value(record));
  }
  std::vector tables{changes.finish()};
  if (!checkpoint.new_blocks.empty()) {
    Draft blocks(*this, history_, "history");
    for (const HistoryBlock& block : checkpoint.new_blocks) blocks.put(block_key(block.number), block.bytes->view());
    tables.push_back(blocks.finish());
  }
  require(database_->IngestExternalFiles(tables), path_);
  drop_blocks_before(checkpoint.keep_blocks_from);
}

void StateDb::wait_for_compaction() const {
  // RocksDB slows down writes when merging falls behind, but not ingestion.
  for (;;) {
    health_.check();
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
