// Seeded random writes, checkpoints, restarts and faults, compared with a model in memory.

#include <map>
#include <random>

#include "unit/store/fixture.hpp"

namespace rookery::store {
namespace {

struct Model {
  using Entry = std::tuple<Term, EntryKind, std::string>;
  struct Log {
    Vote vote;
    LogIndex first = 1;
    std::vector<Entry> entries;

    LogIndex end() const { return first + entries.size(); }
    bool operator==(const Log&) const = default;
  };
  using Records = std::map<std::pair<Table, std::uint64_t>, std::string>;
  struct State {
    Records records;
    std::map<BlockNumber, std::string> blocks;
    BlockNumber next_block = 0;
  };

  Log log;
  State state;
};

class ModelTest : public StoreFixture, public testing::WithParamInterface<int> {
 protected:
  std::uint64_t below(std::uint64_t bound) { return random() % bound; }
  bool one_in(std::uint64_t chances) { return below(chances) == 0; }

  std::string random_bytes(std::size_t most) {
    std::string bytes = std::to_string(random());
    bytes.resize(below(most), static_cast<char>(random()));
    return bytes;
  }

  LogWrite random_write(Model::Log& log) {
    LogWrite change;
    if (one_in(8)) change.vote = log.vote = {log.vote.term + 1, random()};
    if (one_in(6)) {
      change.keep_from = log.first - 1 + below(log.entries.size() + 4);
      for (; log.first < *change.keep_from; ++log.first)
        if (!log.entries.empty()) log.entries.erase(log.entries.begin());
    }
    if (one_in(2)) {
      if (one_in(4)) log.entries.resize(below(log.entries.size() + 1));
      change.replace_from = log.end();
    }
    for (auto count = below(4); count > 0; --count) {
      LogEntry& entry = change.entries.emplace_back(command(random_bytes(large_entries ? 150'000 : 1'500)));
      entry.term = log.vote.term;
      entry.kind = static_cast<EntryKind>(1 + below(3));
      log.entries.emplace_back(entry.term, entry.kind, *entry.payload);
    }
    return change;
  }

  Checkpoint random_checkpoint(Model::State& state) {
    Checkpoint checkpoint;
    std::map<std::uint64_t, Table> changed;
    for (auto count = below(20); count > 0; --count) changed[below(40)] = static_cast<Table>(1 + below(6));
    for (const auto& [number, table] : changed) {
      const std::uint64_t id = number * 0x9e3779b97f4a7c15;  // Unsorted, and with every byte in use.
      if (one_in(4)) {
        checkpoint.records.erase(table, id);
        state.records.erase({table, id});
      } else {
        put(checkpoint, table, id, state.records[{table, id}] = random_bytes(300));
      }
    }
    for (auto count = below(3); count > 0; --count, ++state.next_block)
      checkpoint.new_blocks.push_back(block(state.next_block, state.blocks[state.next_block] = random_bytes(9'000)));
    while (!state.blocks.empty() && one_in(2)) state.blocks.erase(state.blocks.begin());
    checkpoint.keep_blocks_from = state.blocks.empty() ? state.next_block : state.blocks.begin()->first;
    return checkpoint;
  }

  /// If this throws, `attempted` is ahead of `acknowledged` by the call that failed.
  void step() {
    if (one_in(40)) large_entries = !large_entries;
    if (one_in(4)) {
      store->save(random_checkpoint(attempted.state));
      acknowledged.state = attempted.state;
    } else {
      std::vector<LogWrite> writes(1 + below(3));
      for (LogWrite& change : writes) change = random_write(attempted.log);
      store->write_log(writes);
      acknowledged.log = attempted.log;
    }
  }

  Model::Log stored_log() {
    const StoredLog stored = store->load_log(~LogIndex{0});
    Model::Log log{stored.vote, stored.first};
    for (const LogEntry& entry : stored.entries)
      log.entries.emplace_back(entry.term, entry.kind, *store->read_entry(log.end()).payload);
    return log;
  }

  /// The call that failed may have taken effect or not, but only as a whole.
  void expect_acknowledged_or_attempted() {
    const Model::Log log = stored_log();
    ASSERT_TRUE(log == acknowledged.log || log == attempted.log);
    acknowledged.log = log;

    std::vector<Model::Records::value_type> records;
    store->load_checkpoint([&](Table table, std::uint64_t id, std::string_view value) {
      records.emplace_back(std::pair(table, id), value);
    });
    if (std::ranges::equal(records, attempted.state.records) && has_blocks_of(attempted.state))
      acknowledged.state = attempted.state;
    ASSERT_TRUE(std::ranges::equal(records, acknowledged.state.records));
    ASSERT_TRUE(has_blocks_of(acknowledged.state));
    attempted = acknowledged;
  }

  bool has_blocks_of(const Model::State& state) {
    try {
      return std::ranges::all_of(state.blocks,
                                 [&](const auto& kept) { return store->read_block(kept.first).view() == kept.second; });
    } catch (const Failure&) {
      open();  // A store that has failed takes no more writes.
      return false;
    }
  }

  /// Works until the fault that `arm` sets up strikes, then recovers, again and again.
  void survive(const std::function<void()>& arm, const std::string& message) {
    for (int round = 0; round < 10; ++round) {
      SCOPED_TRACE(round);
      // Every third fault is set before the start, to hit recovery itself.
      const bool at_start = one_in(3);
      if (at_start) close();
      if (!at_start && !store) open();
      arm();
      const std::string failure = failure_of([&] {
        if (at_start) open();
        for (;;) step();
      });
      ASSERT_TRUE(disk.has_failed()) << failure;
      EXPECT_THAT(failure, AllOf(HasSubstr(message), HasSubstr(disk.root())));
      close();
      if (one_in(4)) {
        disk.repair();
      } else {
        disk.reboot(one_in(3) ? 0 : random());
      }
      open();
      ASSERT_NO_FATAL_FAILURE(expect_acknowledged_or_attempted());
    }
  }

  /// With --gtest_shuffle, each --gtest_repeat tries new seeds.
  std::mt19937_64 random{static_cast<std::uint64_t>(
      GetParam() + (GTEST_FLAG_GET(shuffle) ? 100 * testing::UnitTest::GetInstance()->random_seed() : 0))};
  bool large_entries = false;
  Model acknowledged;
  Model attempted;
};

TEST_P(ModelTest, KeepsWhatItWasGiven) {
  open();
  for (int round = 0; round < 6; ++round) {
    for (auto steps = below(120); steps > 0; --steps) step();
    if (one_in(2)) open();
    ASSERT_NO_FATAL_FAILURE(expect_acknowledged_or_attempted());
  }
}

TEST_P(ModelTest, SurvivesPowerCuts) {
  survive([&] { disk.cut_power_after(below(one_in(2) ? 100 : 600)); }, "the power is off");
}

TEST_P(ModelTest, SurvivesAFullDisk) {
  survive([&] { disk.fill_up_after(below(one_in(2) ? 30'000 : 2'000'000)); }, "disk is full");
}

TEST_P(ModelTest, SurvivesAFailedSync) {
  // RocksDB carries on if only its OPTIONS file could not be synced, so the power goes in the end.
  survive(
      [&] {
        disk.fail_sync_after(below(150));
        disk.cut_power_after(2'000);
      },
      "check the disk");
}

INSTANTIATE_TEST_SUITE_P(Seeds, ModelTest, testing::Range(0, 8));

using FullDisk = StoreFixture;

TEST_F(FullDisk, TheStoreOpensAgainAtWhicheverByteOfAWriteTheDiskFilledUp) {
  open();
  std::vector<LogWrite> writes(1);
  writes.front().vote = Vote{1, 1};
  for (std::uint64_t room = 0;; ++room) {
    disk.fill_up_after(room);
    const std::string failure = failure_of([&] { store->write_log(writes); });
    close();
    disk.repair();
    ASSERT_NO_THROW(open()) << "with room for " << room << " bytes";
    if (failure == "no failure") break;
  }
  EXPECT_EQ(store->load_log(~LogIndex{0}).vote, (Vote{1, 1}));
}

}  // namespace
}  // namespace rookery::store
