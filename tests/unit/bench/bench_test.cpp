#include "cli/bench/bench.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "base/check.hpp"
#include "cli/bench/histogram.hpp"
#include "cli/bench/subtree.hpp"

namespace rookery::bench {
namespace {

using std::chrono::nanoseconds;

TEST(Histogram, AQuantileIsNeverLowAndAtMostOnePercentHigh) {
  std::mt19937_64 random(1);
  Histogram histogram;
  std::vector<std::int64_t> values(1024);
  for (std::int64_t& value : values) {
    const std::uint64_t shift = 1 + random() % 63;
    value = static_cast<std::int64_t>(random() >> shift);
    histogram.add(nanoseconds(value));
  }
  std::ranges::sort(values);
  ASSERT_EQ(histogram.count(), values.size());
  for (std::size_t rank = 1; rank <= values.size(); ++rank) {
    const std::int64_t excess = histogram.quantile(static_cast<double>(rank) / 1024).count() - values[rank - 1];
    EXPECT_GE(excess, 0);
    EXPECT_LE(excess, values[rank - 1] / 100);
  }
  histogram.clear();
  EXPECT_EQ(histogram.quantile(0.99), nanoseconds(0));
}

TEST(ChildSet, NamesEndInTheirNumber) {
  ChildSet children("/parent", 10);
  for (const std::uint32_t number : {0U, 9U, 10U, 0x01234567U, 0x89abcdefU, 0xffffffffU}) {
    EXPECT_EQ(children.path(number), fmt::format("/parent/nn{:08x}", number));
  }
}

TEST(Plan, ReadsAConnectString) {
  const Plan plan = make_plan("get", {.servers = "one, two:2182,[::1],[::2]:2183/app/test"});
  std::string servers;
  for (const Address& server : plan.servers) servers += server.host + " " + server.port + "|";
  EXPECT_EQ(servers, "one 2181|two 2182|::1 2181|::2 2183|");
  EXPECT_EQ(plan.parent, "/app/test");
  for (const char* wrong : {"", "one,", "one:", "one:x", "one:70000", "::1", ":2181", "one/app/"}) {
    EXPECT_THROW(make_plan("get", {.servers = wrong}), Failure) << wrong;
  }
}

TEST(Plan, FillsInWhatIsNotGiven) {
  const Plan waiting = make_plan("waiting-get", {.depth = 2});
  EXPECT_EQ(waiting.connections, 200);
  EXPECT_EQ(waiting.depth, 2);
  EXPECT_EQ(make_plan("events", {.watchers = 1'000}).depth, 256);
  EXPECT_EQ(make_plan("set", {.value_bytes = 1'000'000}).nodes, 67);
  EXPECT_THROW(make_plan("got", {}), Failure);
}

}  // namespace
}  // namespace rookery::bench
