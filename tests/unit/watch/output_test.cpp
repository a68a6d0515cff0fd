#include "member/watch/output.hpp"

#include <gtest/gtest.h>

namespace rookery::watch {
namespace {

TEST(Output, WhatTheSocketDidNotTakeComesBackAheadOfLaterFramesAndWaitsForRoom) {
  Output output;
  output.append_frame("first");
  Buffer lent = output.hand_over();
  output.append_frame("second");
  EXPECT_EQ(output.size(), 11U);
  EXPECT_FALSE(output.can_hand_over());

  lent.consume(2);
  output.on_sent(std::move(lent));
  EXPECT_TRUE(output.take_progress());
  EXPECT_FALSE(output.can_hand_over());

  output.on_writable();
  ASSERT_TRUE(output.can_hand_over());
  EXPECT_EQ(output.hand_over().view(), "rstsecond");
}

}  // namespace
}  // namespace rookery::watch
