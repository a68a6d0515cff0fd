#include "member/replica/log.hpp"

#include <gtest/gtest.h>

#include "base/check.hpp"
#include "base/limits.hpp"
#include "member/replica/log_reader.hpp"
#include "unit/replica/fixture.hpp"

namespace rookery::replica {
namespace {

constexpr Instant now{std::chrono::hours(1)};

LogEntry command(Term term, std::string payload = "x") {
  return make_entry(term, EntryKind::command, std::move(payload));
}
LogEntry change(Term term, DiskId voters) {
  return make_entry(term, EntryKind::membership, make_membership(voters).encode());
}

class LogTest : public testing::Test {
 protected:
  LogTest() { disk.store({Vote{2, 1}, {}, 1, {change(1, 3), command(1), command(2), command(2)}}); }

  Log open(Position checkpoint = {}) { return {disk.memory.load_log(0), std::move(checkpoint), disk, {}, now}; }
  void sync(Log& log, std::size_t writes) {
    disk.memory.finish_log_writes(writes);
    log.on_written(writes);
  }

  MemoryLogDisk disk;
};

TEST_F(LogTest, KnowsItsTermsAndNoOthers) {
  const Log log = open();
  EXPECT_EQ(log.durable(), 4U);
  EXPECT_TRUE(log.matches(0, 0));
  EXPECT_TRUE(log.matches(3, 2));
  EXPECT_FALSE(log.matches(3, 1));
  EXPECT_FALSE(log.matches(5, 2));
  EXPECT_FALSE(log.matches(5, 0));
}

TEST_F(LogTest, AQueuedWriteDoesNotPassForALaterOneOfTheSameEntry) {
  Log log = open();
  log.replace(5, {command(2)}, false, now);
  log.replace(4, {command(3)}, false, now);
  log.replace(4, {command(2), command(2)}, false, now);
  sync(log, 2);
  EXPECT_EQ(log.durable(), 3U);
  sync(log, 1);
  EXPECT_EQ(log.durable(), 5U);
}

TEST_F(LogTest, BlocksSendsUntilTheLastVoteIsDurable) {
  Log log = open();
  log.set_vote({3, 0}, now);
  log.set_vote({3, 2}, now + Millis(1));
  log.replace(5, {command(3)}, false, now + Millis(2));
  sync(log, 1);
  EXPECT_TRUE(log.blocks_sends());
  EXPECT_EQ(log.oldest_write(), now + Millis(1));
  sync(log, 1);
  EXPECT_FALSE(log.blocks_sends());
  EXPECT_EQ(disk.memory.load_log(0).vote, (Vote{3, 2}));
}

TEST_F(LogTest, AMembershipIsInForceFromItsEntryAndGoesWithIt) {
  Log log = open();
  log.replace(5, {change(2, 4)}, false, now);
  EXPECT_EQ(log.membership(), make_membership(4));
  EXPECT_EQ(log.membership_at(4).first, 1U);
  log.replace(5, {command(3)}, false, now);
  EXPECT_EQ(log.membership(), make_membership(3));
}

TEST_F(LogTest, CompactionKeepsTheCheckpointsTermAndMembership) {
  Log log = open();
  const Position checkpoint{3, 2, 1, make_membership(3)};
  log.compact(checkpoint, 4, now);
  sync(log, 1);
  for (const Log& same : {log, open(checkpoint)}) {
    EXPECT_EQ(same.first(), 4U);
    EXPECT_EQ(same.last(), 4U);
    EXPECT_EQ(same.term_at(3), 2U);
    EXPECT_EQ(same.term_at(2), 0U);
    EXPECT_EQ(same.membership(), make_membership(3));
  }
}

TEST_F(LogTest, RefusesACheckpointThatItDoesNotGoOnFrom) {
  EXPECT_THROW(open({9, 2, 1, make_membership(3)}), Failure);
  EXPECT_THROW(open({3, 1, 1, make_membership(3)}), Failure);
  disk.store({.keep_from = 5});
  EXPECT_THROW(open({3, 2, 1, make_membership(3), true}), Failure);
  EXPECT_EQ(disk.memory.unfinished_log_writes(), 0U);
}

TEST_F(LogTest, GivesWayOnceToACheckpointFromElsewhere) {
  const Position checkpoint{3, 5, 2, make_membership(5), true};
  Log log = open(checkpoint);
  EXPECT_EQ(log.last(), 3U);
  EXPECT_EQ(log.vote(), (Vote{5, 0}));
  EXPECT_EQ(log.membership(), make_membership(5));
  EXPECT_EQ(log.durable(), 0U);
  sync(log, 1);
  EXPECT_EQ(log.durable(), 3U);
  log.replace(4, {command(5, "kept")}, false, now);
  sync(log, log.queued_writes());
  EXPECT_EQ(*open(checkpoint).read(4).payload, "kept");
}

TEST_F(LogTest, ReleasesOnlyDurablePayloadsAndReadsThemBack) {
  Log log = open();
  log.replace(5, {command(2, "five")}, false, now);
  log.release_payloads(5, 5, 5);
  EXPECT_NE(log.peek(5).payload, nullptr);
  sync(log, 1);
  log.release_payloads(5, 5, 5);
  EXPECT_EQ(log.peek(5).payload, nullptr);
  EXPECT_EQ(*log.read(5).payload, "five");
}

TEST_F(LogTest, KeepsALargePayloadUntilLaterOnesFillTheCacheAndThenReturnsIt) {
  Log log = open();
  log.replace(5, std::vector(5, command(2, std::string(33 * limits::mib, 'x'))), false, now);
  EXPECT_GT(log.largest_write_bytes(), 0U);
  sync(log, 1);
  EXPECT_EQ(log.largest_write_bytes(), 0U);
  EXPECT_EQ(log.release_payloads(0, /*applied=*/4, /*committed=*/4).size(), 0U);
  EXPECT_EQ(log.release_payloads(0, /*applied=*/4, /*committed=*/9).size(), 1U);
  EXPECT_EQ(log.release_payloads(0, /*applied=*/9, /*committed=*/9).size(), 3U);
  EXPECT_NE(log.peek(9).payload, nullptr);
}

TEST_F(LogTest, FreesALongCompactedLogInSlices) {
  Log log = open();
  const LogEntry entry = command(2);
  log.replace(5, std::vector(10'000, entry), false, now);
  log.compact({log.last(), 2, 1, make_membership(3)}, log.last(), now);
  sync(log, 2);
  const long holders = entry.payload.use_count();
  log.release_payloads(0, log.last(), log.last());
  EXPECT_LT(entry.payload.use_count(), holders);
  EXPECT_GT(entry.payload.use_count(), 5'000);
  for (int turn = 0; turn < 2; ++turn) log.release_payloads(0, log.last(), log.last());
  EXPECT_EQ(entry.payload.use_count(), 3);  // The holders are this test, the disk and the one entry that is kept.
}

TEST_F(LogTest, ItsReaderFetchesFreedPayloadsAheadWithOneReadAtATime) {
  struct Jobs final : BackgroundJobs {
    void run_in_background(Resource /*resource*/, std::function<void()> job, std::function<void()> done) override {
      queued.emplace_back([job, done] { job(), done(); });
    }
    std::deque<std::function<void()>> queued;
  } jobs;
  Log log = open();
  for (char filling = 'a'; filling <= 't'; ++filling)
    log.replace(log.last() + 1, {command(2, std::string(limits::mib, filling))}, false, now);
  sync(log, log.queued_writes());
  log.release_payloads(log.last(), log.last(), log.last());
  LogReader reader(log, disk, jobs, [](DiskId /*consumer*/) {});

  std::string seen;
  for (LogIndex next = 5; next <= log.last();) {
    for (int turn = 0; turn < 3; ++turn) reader.seek(1, next);
    ASSERT_LE(jobs.queued.size(), 1U);
    if (const LogEntry* entry = reader.find(1, next)) {
      seen += entry->payload->front();
      ++next;
      EXPECT_TRUE(next + 8 > log.last() || reader.find(1, next + 8) == nullptr);
    } else {
      ASSERT_EQ(reader.first_being_read(), next);
      jobs.queued.front()();
      jobs.queued.pop_front();
    }
  }
  EXPECT_EQ(seen, "abcdefghijklmnopqrst");
}

TEST_F(LogTest, KeepsOnlyRecentPayloadsAndReachesBackByBytes) {
  Log log = open();
  log.replace(5, std::vector(64, command(2, std::string(limits::mib, 'x'))), false, now);
  sync(log, 1);
  log.release_payloads(0, log.last(), log.last());
  EXPECT_EQ(log.peek(5).payload, nullptr);
  EXPECT_NE(log.peek(log.last()).payload, nullptr);
  EXPECT_EQ(log.first_index_within(20, 0), 21U);
  EXPECT_EQ(log.first_index_within(20, 3 * limits::mib + limits::mib / 2), 18U);
  EXPECT_EQ(log.first_index_within(20, 100 * limits::mib), 1U);
}

}  // namespace
}  // namespace rookery::replica
