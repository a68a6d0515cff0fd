#include <map>
#include <thread>

#include "unit/store/fixture.hpp"

namespace rookery::store {
namespace {

using Records = std::map<std::pair<Table, std::uint64_t>, std::string>;

Records nodes(std::uint64_t first, std::uint64_t count, const std::string& value) {
  Records records{{{Table::position, 0}, value}};
  for (std::uint64_t id = first; id < first + count; ++id) records[{Table::nodes, id}] = value;
  return records;
}

Records read_all(SnapshotReader& reader, std::size_t step) {
  Records records;
  for (RecordSet part = reader.read(step); !part.records().empty(); part = reader.read(step)) {
    EXPECT_LE(part.bytes(), step + part.records().back().size);
    for (const auto& record : part.records())
      EXPECT_TRUE(records.emplace(std::pair(record.table, record.id), part.value(record)).second);
  }
  return records;
}

class Snapshots : public StoreFixture {
 protected:
  void SetUp() override { open(); }

  void save(const Records& records, std::vector<HistoryBlock> blocks = {}, BlockNumber keep_from = 0) {
    Checkpoint checkpoint{.new_blocks = std::move(blocks), .keep_blocks_from = keep_from};
    for (const auto& [key, value] : records) put(checkpoint, key.first, key.second, value);
    store->save(std::move(checkpoint));
  }

  std::unique_ptr<SnapshotWriter> draft(const Records& records) {
    auto writer = store->write_snapshot();
    for (const auto& [key, value] : records) writer->write(key.first, key.second, value);
    return writer;
  }

  Records stored() {
    Records records;
    store->load_checkpoint(
        [&](Table table, std::uint64_t id, std::string_view value) { records[{table, id}] = value; });
    return records;
  }

  /// A missing block is a failure of the store, so it is opened again.
  bool lacks_block(BlockNumber number) {
    const std::string failure = failure_of([&] { store->read_block(number); });
    open();
    return failure.find("is missing") != std::string::npos;
  }

  std::vector<Path> drafts() const { return files_in(state_folder / "db", ".incoming"); }
};

TEST_F(Snapshots, TheIdLastsAsLongAsTheFolder) {
  const std::uint64_t id = store->id();
  EXPECT_NE(id, 0);
  draft(nodes(1, 3, "new"))->commit();
  open();
  EXPECT_EQ(store->id(), id);
  EXPECT_NE(Store({disk.root() / "other"}).id(), id);
}

TEST_F(Snapshots, AReaderKeepsItsCheckpointThroughMergesAndAReplacement) {
  EXPECT_THAT(read_all(*store->read_snapshot(), 100), testing::IsEmpty());
  const Records pinned = nodes(1, 2'000, std::string(100, 'p'));
  save(pinned);
  const auto reader = store->read_snapshot();
  for (int round = 0; round < 60; ++round) save(nodes(1'900, 200, std::to_string(round)));
  draft(nodes(5, 5, "new"))->commit();
  EXPECT_EQ(read_all(*reader, 1'000), pinned);
  EXPECT_EQ(read_all(*store->read_snapshot(), 1), nodes(5, 5, "new"));
}

TEST_F(Snapshots, EmptyRecordsComeInStepsToo) {
  save(nodes(1, 5'000, ""));
  EXPECT_LT(store->read_snapshot()->read(1'000).records().size(), 1'000);
}

TEST_F(Snapshots, AreReadWholeAndWrittenWhileAnotherThreadSaves) {
  save(nodes(1, 300, "first"));
  const auto writer = store->write_snapshot();
  std::jthread saver([&] {
    for (int round = 0; round < 50; ++round) save(nodes(1, 300, std::to_string(round)));
  });
  for (std::uint64_t id = 1; id <= 100; ++id) {
    const Records seen = read_all(*store->read_snapshot(), 500);
    EXPECT_EQ(seen, nodes(1, 300, seen.begin()->second));
    writer->write(Table::acls, id, "new");
  }
  saver.join();
  writer->commit();
  EXPECT_EQ(stored().size(), 100);
}

TEST_F(Snapshots, ACommitReplacesTheRecordsForGoodAndLeavesTheLog) {
  append("entry");
  save(nodes(1, 1'000, "old"));
  Records expected = nodes(500, 1'000, "new");
  draft(expected)->commit();
  for (std::uint64_t round = 0; round < 60; ++round) {
    ASSERT_EQ(stored(), expected);
    const Records changes = nodes(round * 10, 3, "later");
    save(changes);
    for (const auto& [key, value] : changes) expected[key] = value;
    if (round % 25 == 0) open();
  }
  EXPECT_EQ(*store->read_entry(1).payload, "entry");
}

TEST_F(Snapshots, TheHistoryStartsAgainAndIsStillTrimmed) {
  const std::string large(1 << 20, 'h');
  for (int round = 0; round < 3; ++round) {
    for (BlockNumber number = 1; number <= 4; ++number) save({}, {block(number, large)}, number - 1);
    EXPECT_EQ(store->read_block(4).view(), large);
    EXPECT_LT(store->data_bytes(), 3 * large.size());
    draft(nodes(1, 1, "new"))->commit();
    EXPECT_LT(store->data_bytes(), large.size());
    if (round > 0) {
      EXPECT_TRUE(lacks_block(4));
    }
  }
}

TEST_F(Snapshots, OneThatIsGivenUpLeavesNoTrace) {
  save(nodes(1, 10, "old"), {block(1, "old")});
  auto writer = draft(nodes(1, 5, "first"));
  writer = draft(nodes(1, 5, "second"));
  EXPECT_EQ(drafts().size(), 1);
  writer.reset();
  EXPECT_THAT(drafts(), testing::IsEmpty());
  EXPECT_EQ(stored(), nodes(1, 10, "old"));
  EXPECT_EQ(store->read_block(1).view(), "old");
}

TEST_F(Snapshots, APowerCutAtAnyStepLeavesTheOldOrTheNew) {
  const Records before = nodes(1, 50, "old");
  const Records after = nodes(40, 20, "new");
  for (const std::uint64_t seed : {0, 1, 2}) {
    bool survived = false;
    for (std::uint64_t steps = 0; !survived; ++steps) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", steps " << steps);
      draft(before)->commit();
      save({}, {block(1, "old"), block(2, "old")});
      disk.cut_power_after(steps);
      const bool committed = failure_of([&] { draft(after)->commit(); }) == "no failure";
      survived = !disk.has_failed();
      close();
      disk.reboot(seed == 0 ? 0 : seed * 1'000 + steps);
      open();

      EXPECT_THAT(drafts(), testing::IsEmpty());
      if (!committed && stored() == before) {
        EXPECT_EQ(store->read_block(2).view(), "old");
        continue;
      }
      ASSERT_EQ(stored(), after);
      save({}, {block(1, "new")});
      EXPECT_EQ(store->read_block(1).view(), "new");
      EXPECT_TRUE(lacks_block(2));
    }
  }
}

}  // namespace
}  // namespace rookery::store
