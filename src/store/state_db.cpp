#include "store/state_db.hpp"

#include <fmt/core.h>
#include <rocksdb/convenience.h>
#include <rocksdb/sst_file_writer.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "store/folders.hpp"

namespace rookery::store {
namespace {

/// Tables of records are merged from this many on. More of them mean less rewriting, and a slower start.
constexpr int tables_before_merge = 16;
/// A merge opens all its tables at once, so a checkpoint waits rather than add to this many.
constexpr std::size_t most_tables = 40;

/// Every table of records starts with this key. RocksDB 7 numbers an ingested table only if it overlaps an older one,
/// and the order of tables rests on those numbers.
Key anchor_key() { return {0, 0}; }
Key block_key(BlockNumber number) { return {0, number}; }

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

StateDb::StateDb(const Files& files, const Path& folder, bool is_new, Health& health)
    : files_(files), path_(database_in(folder)), health_(health) {
  if (!is_new) require_database(files_, path_);
  rocksdb::DBOptions options = database_options(files_.env(), path_, health);
  options.create_if_missing = is_new;
  options.create_missing_column_families = is_new;
  options.max_background_compactions = 2;  // Small merges go on beside a merge of everything.

  const std::vector<rocksdb::ColumnFamilyDescriptor> families{{rocksdb::kDefaultColumnFamilyName, records_options()},
                                                              {"history", history_options()}};
  std::vector<rocksdb::ColumnFamilyHandle*> handles;
  rocksdb::DB* opened = nullptr;
  require(rocksdb::DB::Open(options, path_, families, &handles, &opened), path_);
  database_.reset(opened);
  records_.reset(handles[0]);
  history_.reset(handles[1]);
}

void StateDb::load(const std::function<void(Table, std::uint64_t, std::string_view)>& visit) const {
  const std::unique_ptr<rocksdb::Iterator> cursor(database_->NewIterator({}, records_.get()));
  for (cursor->Seek(Key(anchor_key().kind() + 1, 0).slice()); cursor->Valid(); cursor->Next()) {
    const Key key(cursor->key());
    visit(static_cast<Table>(key.kind()), key.number(), cursor->value().ToStringView());
  }
  require(cursor->status(), path_);
}

Buffer StateDb::read_block(BlockNumber number) const {
  rocksdb::PinnableSlice value;
  const rocksdb::Status status = database_->Get({}, history_.get(), block_key(number).slice(), &value);
  if (status.IsNotFound()) throw damaged(path_, fmt::format("block {} of the history is missing", number));
  require(status, path_);
  Buffer block;
  block.append(value.ToStringView());
  return block;
}

template <class Fill>
rocksdb::IngestExternalFileArg StateDb::write_table(const Family& family, const Fill& fill) const {
  // After a crash this name may still be a hard link to a live table, which must not be written through.
  const Path file = path_ / (family->GetName() + ".incoming");
  files_.remove_if_present(file);

  // Hardly any of it is read again soon, and filling the page cache with it costs a fifth of a busy server's time.
  rocksdb::SstFileWriter writer({}, database_->GetOptions(family.get()), family.get(),
                                /*invalidate_page_cache=*/true);
  require(writer.Open(file), file);
  fill(writer);
  require(writer.Finish(), file);

  rocksdb::IngestExternalFileArg table;
  table.column_family = family.get();
  table.external_files = {file};
  table.options.move_files = true;
  table.options.write_global_seqno = false;
  return table;
}

void StateDb::save(Checkpoint& checkpoint) {
  wait_for_compaction();

  auto& records = checkpoint.records.records();
  std::ranges::sort(records, {}, [](const RecordSet::Record& record) { return std::pair(record.table, record.id); });
  std::vector<rocksdb::IngestExternalFileArg> tables;
  tables.push_back(write_table(records_, [&](rocksdb::SstFileWriter& writer) {
    require(writer.Put(anchor_key().slice(), {}), path_);
    for (const RecordSet::Record& record : records) {
      const Key key(static_cast<std::uint8_t>(record.table), record.id);
      require(record.erased ? writer.Delete(key.slice()) : writer.Put(key.slice(), checkpoint.records.value(record)),
              path_);
    }
  }));
  if (!checkpoint.new_blocks.empty()) {
    tables.push_back(write_table(history_, [&](rocksdb::SstFileWriter& writer) {
      for (const HistoryBlock& block : checkpoint.new_blocks)
        require(writer.Put(block_key(block.number).slice(), block.bytes->view()), path_);
    }));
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
  if (number <= blocks_kept_from_) return;
  const Key key = block_key(number);
  const rocksdb::Slice end = key.slice();
  require(rocksdb::DeleteFilesInRange(database_.get(), history_.get(), nullptr, &end, /*include_end=*/false), path_);
  blocks_kept_from_ = number;
}

}  // namespace rookery::store
