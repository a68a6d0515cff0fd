#include "member/bounds.hpp"

#include <gtest/gtest.h>

#include "wire/extension.pb.h"

namespace rookery::member {
namespace {

using namespace std::chrono_literals;

constexpr Instant start{1h};

wire::pb::ReachedBounds parsed(const std::string& report) {
  wire::pb::ReachedBounds reached;
  EXPECT_TRUE(reached.ParseFromString(report));
  return reached;
}

TEST(ReachedBounds, ASharedOneDegradesForAMinuteAndIsListedForTen) {
  Bounds bounds;
  bounds.note(Bound::tree_bytes, start);
  EXPECT_TRUE(parsed(bounds.report(start + 60s)).bounds(0).degrades());
  EXPECT_FALSE(parsed(bounds.report(start + 61s)).bounds(0).degrades());
  EXPECT_EQ(parsed(bounds.report(start + 10min)).bounds(0).name(), "maxTreeBytes");
  EXPECT_EQ(bounds.report(start + 11min), "");
  EXPECT_EQ(bounds.count(Bound::tree_bytes), 1);
}

TEST(ReachedBounds, AreReportedOnceASecondWhileThereIsSomethingToReport) {
  Bounds bounds;
  EXPECT_FALSE(bounds.is_report_due(start));
  bounds.note(Bound::sessions, start);
  ASSERT_TRUE(bounds.is_report_due(start));
  const std::string report = bounds.take_due_report(start);
  bounds.note(Bound::sessions, start + 1ms);
  EXPECT_FALSE(bounds.is_report_due(start + 999ms));
  EXPECT_TRUE(bounds.is_report_due(start + 1s));
  EXPECT_EQ(bounds.take_due_report(start + 11min), "");
  EXPECT_FALSE(bounds.is_report_due(start + 1h));

  Bounds other;
  other.on_report(2, report, start);
  EXPECT_EQ(other.report_of(2, start + 3s), report);
  EXPECT_EQ(other.report_of(2, start + 4s), "");
}

}  // namespace
}  // namespace rookery::member
