#include "member/replica/leases.hpp"

#include <gtest/gtest.h>

namespace rookery::replica {
namespace {

using namespace std::chrono_literals;

constexpr Instant start{1h};
constexpr SessionId first{1};
constexpr SessionId second{2};

TEST(Leases, RunOutInOrderOnTimeAndOnce) {
  Leases leases;
  leases.grant(first, 5s, start);
  leases.grant(second, 3s, start);
  EXPECT_EQ(leases.next_check(), start + 3s);
  EXPECT_EQ(leases.take_expired(start + 3s - 1ns), std::nullopt);
  EXPECT_EQ(leases.take_expired(start + 5s), second);
  EXPECT_EQ(leases.take_expired(start + 5s), first);
  EXPECT_EQ(leases.take_expired(start + 5s), std::nullopt);
  EXPECT_FALSE(leases.renew(first, start + 5s));
}

TEST(Leases, RunFromTheLatestSignOfLife) {
  Leases leases;
  leases.grant(first, 3s, start);
  EXPECT_TRUE(leases.renew(first, start + 2s));
  EXPECT_TRUE(leases.renew(first, start + 1s));
  EXPECT_EQ(leases.end_of(first), start + 5s);
  EXPECT_EQ(leases.take_expired(start + 4s), std::nullopt);
  EXPECT_EQ(leases.next_check(), start + 5s);
  EXPECT_EQ(leases.take_expired(start + 5s), first);
}

TEST(Leases, AGrantReplacesTheOneBefore) {
  Leases leases;
  leases.grant(first, 10s, start);
  leases.grant(first, 2s, start + 1s);
  EXPECT_EQ(leases.take_expired(start + 3s), first);
  EXPECT_EQ(leases.next_check(), Instant::max());
}

TEST(Leases, ARevokedOneNeverRunsOut) {
  Leases leases;
  leases.grant(first, 1s, start);
  leases.revoke(first);
  leases.revoke(second);
  EXPECT_EQ(leases.end_of(first), std::nullopt);
  EXPECT_EQ(leases.take_expired(start + 1h), std::nullopt);
}

}  // namespace
}  // namespace rookery::replica
