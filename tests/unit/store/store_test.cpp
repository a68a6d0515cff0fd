#include <atomic>
#include <thread>

#include "unit/store/fixture.hpp"

namespace rookery::store {
namespace {

using StoreTest = StoreFixture;

constexpr std::size_t megabyte = 1 << 20;

std::ptrdiff_t open_descriptors() { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); }

TEST_F(StoreTest, LeavesOutOnlyTheCommandsThatTheCheckpointCovers) {
  open();
  LogEntry membership = command("members");
  membership.kind = EntryKind::membership;
  write({.entries = {command("old"), membership, command("covered"), command("new"), {2, EntryKind::barrier}}});
  open();
  const auto entries = store->load_log(3).entries;
  ASSERT_EQ(entries.size(), 5U);
  EXPECT_EQ(entries[0].payload, nullptr);
  EXPECT_EQ(*entries[1].payload, "members");
  EXPECT_EQ(entries[2].payload, nullptr);
  EXPECT_EQ(*entries[3].payload, "new");
  EXPECT_EQ(*entries[4].payload, "");
  EXPECT_EQ(*store->read_entry(1).payload, "old");
}

TEST_F(StoreTest, TakesNoWriteAfterAFailedOne) {
  open();
  disk.fail_sync_after(0);
  const std::string failure = failure_of([&] { append("never acknowledged"); });
  EXPECT_THAT(failure, AllOf(HasSubstr("Input/output error"), HasSubstr(log_folder)));
  disk.repair();
  EXPECT_EQ(failure_of([&] { append("nor this"); }), failure);
  EXPECT_EQ(failure_of([&] { store->save({}); }), failure);

  close();
  disk.reboot(0);
  open();
  EXPECT_TRUE(store->load_log(0).entries.empty());
}

TEST_F(StoreTest, OpensWhicheverSyncOfACheckpointFailed) {
  open();
  for (BlockNumber syncs = 0; syncs < 12; ++syncs) {
    disk.fail_sync_after(syncs);
    const std::string failure = failure_of([&] { store->save({.new_blocks = {block(syncs, "bytes")}}); });
    EXPECT_EQ(failure != "no failure", disk.has_failed());
    close();
    disk.repair();
    ASSERT_EQ(refusal(), "no failure") << "sync " << syncs;
  }
}

TEST_F(StoreTest, ATrimmedLogLevelsOffAndIsMostlyWrittenOnce) {
  open();
  constexpr LogIndex entries = 1'000;
  constexpr std::size_t entry_bytes = 100'000;
  for (LogIndex index = 1; index <= entries; ++index) {
    append(std::string(entry_bytes, 'x'));
    if (index % 50 == 0) write({.keep_from = index - 5});
    ASSERT_LT(store->log_bytes(), 20 * megabyte);
  }
  EXPECT_LT(disk.bytes_written(), entries * entry_bytes * 5 / 4);
  open();
  EXPECT_LT(store->log_bytes(), 2 * megabyte);
}

TEST_F(StoreTest, KeepsALogThatOutgrowsMemory) {
  open();
  for (char letter = '0'; letter < 'z'; ++letter) append(std::string(megabyte, letter));
  close();
  disk.reboot(0);
  open();
  char letter = '0';
  for (const LogEntry& entry : store->load_log(0).entries)
    ASSERT_TRUE(*entry.payload == std::string(megabyte, letter++));
  EXPECT_EQ(letter, 'z');
}

TEST_F(StoreTest, RewrittenRecordsAndOldHistoryLevelOff) {
  open();
  const std::string bytes(50'000, 'x');
  for (BlockNumber number = 10; number < 400; ++number) {
    Checkpoint checkpoint{.new_blocks = {block(number, bytes)}, .keep_blocks_from = number - 10};
    put(checkpoint, Table::nodes, 1, bytes);
    store->save(std::move(checkpoint));
    ASSERT_LT(store->data_bytes(), 6 * megabyte);
  }
  EXPECT_GT(store->data_bytes(), 11 * bytes.size());
}

TEST_F(StoreTest, ALongHistoryNeedsFewDescriptors) {
  const auto before = open_descriptors();
  open();
  for (BlockNumber number = 0; number < 300; ++number) {
    store->save({.new_blocks = {block(number, std::to_string(number))}});
    ASSERT_LT(open_descriptors() - before, 128);
  }
  for (BlockNumber number = 0; number < 300; ++number)
    ASSERT_EQ(store->read_block(number).view(), std::to_string(number));
  EXPECT_LT(open_descriptors() - before, 128);
}

TEST_F(StoreTest, ThreeThreadsWriteSaveAndReadAtOnce) {
  open();
  constexpr std::uint64_t rounds = 100;
  std::atomic<std::uint64_t> written = 0;
  std::atomic<std::uint64_t> saved = 0;
  const std::jthread writer([&] {
    for (; written < rounds; ++written) append(std::to_string(written + 1));
  });
  const std::jthread saver([&] {
    for (; saved < rounds; ++saved) store->save({.new_blocks = {block(saved + 1, std::to_string(saved + 1))}});
  });
  for (std::uint64_t number = 1; number <= rounds; ++number) {
    while (written < number || saved < number) std::this_thread::yield();
    EXPECT_EQ(*store->read_entry(number).payload, std::to_string(number));
    EXPECT_EQ(store->read_block(number).view(), std::to_string(number));
  }
}

}  // namespace
}  // namespace rookery::store
