#include "member/replica/health.hpp"

#include <gtest/gtest.h>

#include "support/memory_host.hpp"
#include "unit/replica/cluster.hpp"

namespace rookery::replica {
namespace {

/// Member 1 of three has taken an entry from its driver, and knows of a later commit that it cannot apply yet.
class LongEntry : public testing::Test {
 protected:
  LongEntry() { health.on_leader_commit(index + 1, now, now); }

  const Driver& established_driver() {
    cluster.establish(make_membership(3));
    return cluster[1];
  }

  /// Meanwhile the two other members say that they have finished these entries.
  void work_for(Millis time, LogIndex finished_by_second, LogIndex finished_by_third) {
    for (const Instant end = now + time; now < end;) {
      now += 10ms;
      hear_from(2, finished_by_second);
      hear_from(3, finished_by_third);
      health.tick({}, now);
    }
  }

  void hear_from(MemberId member, LogIndex finished) {
    pb::Envelope envelope;
    envelope.set_disk(member);
    envelope.mutable_status()->set_applied(finished);
    ASSERT_TRUE(peers.admit(member, envelope, now));
    peers.record_status(member, envelope.status(), now);
  }

  Cluster cluster;
  test::FakeClock clock;
  test::MemoryHost network{clock, {}, 1};
  const Driver& driver = established_driver();
  Peers peers{1, network, driver};
  Quorum quorum{driver, peers};
  Health health{driver, peers, quorum, {}};
  Instant now = cluster.now();
  LogIndex index = driver.applied().index;
};

TEST_F(LongEntry, DoesNotCountAsLagUntilAMajorityHasFinishedIt) {
  health.set_applying(true);
  EXPECT_EQ(health.last_finished(), index - 1);
  work_for(10s, index - 1, index - 1);
  work_for(5s, index, index - 1);
  EXPECT_LT(health.time_behind(now), 300ms);
  EXPECT_FALSE(health.is_falling_behind(now));

  work_for(lag_time_limit, index, index);
  EXPECT_GE(health.time_behind(now), lag_time_limit);
  EXPECT_TRUE(health.is_falling_behind(now));
}

TEST_F(LongEntry, ExcusesNoTimeBetweenEntries) {
  health.set_applying(false);
  work_for(lag_time_limit, index - 1, index - 1);
  EXPECT_GE(health.time_behind(now), lag_time_limit);
}

}  // namespace
}  // namespace rookery::replica
