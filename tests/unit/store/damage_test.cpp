#include "unit/store/fixture.hpp"

namespace rookery::store {
namespace {

void edit(const Path& file, const std::function<void(std::string&)>& change) {
  std::string bytes = read_file(file);
  change(bytes);
  write_file(file, bytes);
}

void flip_bit(const Path& file, std::size_t offset) {
  edit(file, [&](std::string& bytes) { bytes.at(offset) ^= 4; });
}

void zero(const Path& file, std::size_t offset, std::size_t count) {
  edit(file, [&](std::string& bytes) { std::fill_n(&bytes.at(offset), std::min(count, bytes.size() - offset), 0); });
}

/// A closed store with one WAL of a hundred writes over several blocks.
class WalDamage : public StoreFixture {
 protected:
  static constexpr std::size_t writes = 100;
  static constexpr std::size_t rest = std::string::npos;

  void SetUp() override {
    open();
    wal = files_in(log_folder / "db", ".log").back();
    for (std::size_t count = 0; count < writes; ++count) {
      marks.push_back(read_file(mark));
      starts.push_back(read_file(wal).find_last_not_of('\0') + 1);
      append(std::string(1'200, 'x'));
    }
    close();
  }

  /// As if the power had gone before that write was synced, or before the mark was written back.
  void set_mark_before(std::size_t write) { write_file(mark, marks.at(write)); }

  std::size_t entries_after_start() {
    open();
    return store->load_log(0).entries.size();
  }

  void expect_refusal_until_accepted(const Path& named, std::size_t entries_left) {
    const Path acceptance = log_folder / "ACCEPT_LOSS";
    const std::uint64_t written = disk.bytes_written();
    EXPECT_THAT(refusal(), AllOf(HasSubstr(named), HasSubstr("create the file " + acceptance.string())));
    EXPECT_EQ(disk.bytes_written(), written);

    write_file(acceptance, "");
    EXPECT_EQ(entries_after_start(), entries_left);
    EXPECT_FALSE(exists(acceptance));
    append("life goes on");
    EXPECT_EQ(entries_after_start(), entries_left + 1);
  }

  const Path mark = log_folder / "MARK";
  Path wal;
  std::vector<std::string> marks;
  std::vector<std::size_t> starts;
};

TEST_F(WalDamage, AStaleMarkIsNormal) {
  set_mark_before(0);
  EXPECT_EQ(entries_after_start(), writes);
}

TEST_F(WalDamage, AnUnsyncedWriteCutShortIsNormal) {
  set_mark_before(writes - 1);
  resize_file(wal, starts.back() + 100);
  EXPECT_EQ(entries_after_start(), writes - 1);
}

TEST_F(WalDamage, AnUnsyncedWriteThatIsPartlyZerosIsNormal) {
  set_mark_before(writes - 1);
  zero(wal, starts.back() + 100, 512);
  EXPECT_EQ(entries_after_start(), writes - 1);
}

TEST_F(WalDamage, AFlippedBitInTheMiddleIsRefusedEvenWithAStaleMark) {
  set_mark_before(0);
  flip_bit(wal, starts[40] + 100);
  const std::string evidence = read_file(wal);
  expect_refusal_until_accepted(wal, 40);
  EXPECT_TRUE(read_file(wal.string() + ".damaged") == evidence);
}

TEST_F(WalDamage, AZeroedPageInTheMiddleIsRefusedEvenWithAStaleMark) {
  set_mark_before(0);
  zero(wal, starts[40], 4096);
  expect_refusal_until_accepted(wal, 40);
}

TEST_F(WalDamage, AZeroedHeaderInTheLastBlockIsRefusedEvenWithAStaleMark) {
  set_mark_before(0);
  zero(wal, starts[97], 7);
  expect_refusal_until_accepted(wal, 97);
}

TEST_F(WalDamage, AFlippedBitInTheLastWriteIsRefused) {
  flip_bit(wal, starts.back() + 100);
  expect_refusal_until_accepted(wal, writes - 1);
}

TEST_F(WalDamage, AZeroedEndIsRefused) {
  zero(wal, starts[70], rest);
  expect_refusal_until_accepted(wal, 70);
}

TEST_F(WalDamage, AfterAnAcceptedLossTheLogGoesOnFromALaterCheckpoint) {
  zero(wal, starts[70], rest);
  write_file(log_folder / "ACCEPT_LOSS", "");
  for (int start = 0; start < 2; ++start) {
    open();
    const StoredLog log = store->load_log(90);
    EXPECT_EQ(log.first, 91U);
    EXPECT_TRUE(log.entries.empty());
  }
}

TEST_F(WalDamage, AnEmptiedFileIsRefused) {
  resize_file(wal, 0);
  expect_refusal_until_accepted(wal, 0);
}

TEST_F(WalDamage, AMissingFileIsRefusedEvenWithAStaleMark) {
  set_mark_before(0);
  remove(wal);
  expect_refusal_until_accepted(wal.parent_path(), 0);
}

TEST_F(WalDamage, AMissingMarkIsRefused) {
  remove(mark);
  expect_refusal_until_accepted(mark, writes);
}

TEST_F(WalDamage, ADamagedMarkIsRefused) {
  flip_bit(mark, 1);
  expect_refusal_until_accepted(mark, writes);
}

TEST_F(WalDamage, DamageToAFileThatWasFlushedDoesNotMatter) {
  flip_bit(wal, starts[40] + 100);
  const std::string damaged = read_file(wal);
  flip_bit(wal, starts[40] + 100);
  open();
  append("in the next file");
  close();
  write_file(wal, damaged);
  EXPECT_EQ(entries_after_start(), writes + 1);
}

TEST_F(WalDamage, LosingTheEndOfTheOlderOfTwoFilesIsRefused) {
  // The files as they are before a flush has finished: the next WAL, beside tables that know nothing of this one.
  const Path before = disk.root() / "before";
  copy(log_folder, before, std::filesystem::copy_options::recursive);
  open();
  append("in the next file");
  close();
  const Path next = files_in(log_folder / "db", ".log").back();
  copy(next, before / "db");
  remove_all(log_folder);
  rename(before, log_folder);

  set_mark_before(0);
  zero(wal, starts[70], rest);
  expect_refusal_until_accepted(wal, 70);
}

using TableDamage = StoreFixture;

TEST_F(TableDamage, AFlippedBitInTheRecordsNamesTheFile) {
  open();
  Checkpoint checkpoint;
  put(checkpoint, Table::nodes, 1, std::string(1'000, 'x'));
  store->save(std::move(checkpoint));
  const Path table = files_in(state_folder / "db", ".sst").back();
  flip_bit(table, 500);
  EXPECT_THAT(failure_of([&] { load_checkpoint(); }), AllOf(HasSubstr("is damaged"), HasSubstr(table)));
  EXPECT_THAT(failure_of([&] { append("no more"); }), HasSubstr(table));
}

TEST_F(TableDamage, AFlippedBitInTheHistoryNamesTheFile) {
  open();
  store->save({.new_blocks = {block(1, std::string(1'000, 'x'))}});
  const Path table = files_in(state_folder / "db", ".sst").back();
  flip_bit(table, 500);
  EXPECT_THAT(failure_of([&] { store->read_block(1); }), AllOf(HasSubstr("is damaged"), HasSubstr(table)));
}

TEST_F(TableDamage, AFlippedBitInTheLogNamesTheFile) {
  open();
  append(std::string(20'000, 'x'));
  append(std::string(20'000, 'y'));
  open();
  const Path table = files_in(log_folder / "db", ".sst").back();
  flip_bit(table, 30'000);
  EXPECT_THAT(failure_of([&] { store->load_log(0); }), AllOf(HasSubstr("is damaged"), HasSubstr(table)));
  EXPECT_THAT(failure_of([&] { store->read_entry(2); }), AllOf(HasSubstr("is damaged"), HasSubstr(table)));
}

TEST_F(TableDamage, AMissingTableIsNamed) {
  open();
  store->save({});
  close();
  const Path table = files_in(state_folder / "db", ".sst").back();
  remove(table);
  EXPECT_THAT(refusal(), AllOf(HasSubstr("is damaged"), HasSubstr(table)));
}

TEST_F(TableDamage, AMergeThatMeetsDamageStopsLaterWrites) {
  open();
  store->save({});
  const Path table = files_in(state_folder / "db", ".sst").back();
  flip_bit(table, 1);
  const std::string failure = failure_of([&] {
    for (int count = 0; count < 100; ++count) store->save({});
  });
  EXPECT_THAT(failure, HasSubstr(table));
  EXPECT_EQ(failure_of([&] { append("no more"); }), failure);
}

TEST_F(TableDamage, ACheckpointOlderThanTheLogIsRefused) {
  open();
  write({.keep_from = 10});
  EXPECT_EQ(store->load_log(9).first, 10U);
  EXPECT_THAT(failure_of([&] { store->load_log(8); }), HasSubstr("starts at entry 10, but the checkpoint"));
}

}  // namespace
}  // namespace rookery::store
