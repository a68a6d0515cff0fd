#include "member/watch/heat.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

namespace rookery::watch {
namespace {

using namespace std::chrono_literals;

void change(Heat& heat, std::string_view path, std::size_t notifications) {
  heat.begin_change();
  heat.note(path, notifications);
}

TEST(Heat, RemembersOneMinute) {
  const Instant start(1h);
  Heat heat;
  heat.age(start);
  change(heat, "/a", 100);
  heat.note("/a", 5);  // The same change, through streams.
  heat.age(start + 30s);
  change(heat, "/a", 7);
  heat.age(start + 59s);
  EXPECT_EQ(heat.of("/a").changes, 2);
  EXPECT_EQ(heat.of("/a").notifications, 112);
  heat.age(start + 60s);
  EXPECT_EQ(heat.of("/a").changes, 1);
  EXPECT_EQ(heat.of("/a").notifications, 7);
  heat.age(start + 24h);
  heat.for_each_notified([](std::string_view path) { ADD_FAILURE() << path; });
}

TEST(Heat, KeepsABusyPathExactAmongManyThatFireOnce) {
  Heat heat;
  for (int number = 0; number < 100'000; ++number) {
    change(heat, fmt::format("/lock-{}", number), 1);
    if (number % 1'000 == 0) change(heat, "/busy", 50);
  }
  EXPECT_EQ(heat.of("/busy").notifications, 5'000);
  std::size_t kept = 0;
  heat.for_each_notified([&](std::string_view /*path*/) { ++kept; });
  EXPECT_LE(kept, 1'024);
}

TEST(Heat, KeepsOnlyTheStartOfALongPath) {
  Heat heat;
  const std::string path = '/' + std::string(100'000, 'x');
  change(heat, path, 3);
  EXPECT_EQ(heat.of(path).notifications, 3);
  heat.for_each_notified([](std::string_view kept) { EXPECT_EQ(kept.size(), Heat::path_bytes); });
}

TEST(Heat, HasACrowdUntilBothItsWatchesAndItsStreamsHaveThinned) {
  Heat heat;
  const auto crowds = [&] {
    std::size_t count = 0;
    heat.for_each_crowded([&](std::string_view /*path*/) { ++count; });
    return count;
  };
  heat.on_crowded("/a");
  heat.on_crowded("/a");
  heat.on_thinned("/a");
  EXPECT_EQ(crowds(), 1);
  heat.on_thinned("/a");
  EXPECT_EQ(crowds(), 0);
}

}  // namespace
}  // namespace rookery::watch
