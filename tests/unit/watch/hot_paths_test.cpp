#include "member/watch/hot_paths.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

namespace rookery::watch {
namespace {

using namespace std::chrono_literals;

void change(HotPaths& hot_paths, std::string_view path, std::size_t notifications) {
  hot_paths.begin_change();
  hot_paths.note(path, notifications);
}

TEST(HotPaths, RemembersOneMinute) {
  const Instant start(1h);
  HotPaths hot_paths;
  hot_paths.expire(start);
  change(hot_paths, "/a", 100);
  hot_paths.note("/a", 5);  // The same change, through streams.
  hot_paths.expire(start + 30s);
  change(hot_paths, "/a", 7);
  hot_paths.expire(start + 59s);
  EXPECT_EQ(hot_paths.of("/a").changes, 2);
  EXPECT_EQ(hot_paths.of("/a").notifications, 112);
  hot_paths.expire(start + 60s);
  EXPECT_EQ(hot_paths.of("/a").changes, 1);
  EXPECT_EQ(hot_paths.of("/a").notifications, 7);
  hot_paths.expire(start + 24h);
  hot_paths.for_each_notified([](std::string_view path) { ADD_FAILURE() << path; });
}

TEST(HotPaths, KeepsABusyPathExactAmongManyThatFireOnce) {
  HotPaths hot_paths;
  for (int number = 0; number < 100'000; ++number) {
    change(hot_paths, fmt::format("/lock-{}", number), 1);
    if (number % 1'000 == 0) change(hot_paths, "/busy", 50);
  }
  EXPECT_EQ(hot_paths.of("/busy").notifications, 5'000);
  std::size_t kept = 0;
  hot_paths.for_each_notified([&](std::string_view /*path*/) { ++kept; });
  EXPECT_LE(kept, 1'024);
}

TEST(HotPaths, KeepsOnlyTheStartOfALongPath) {
  HotPaths hot_paths;
  const std::string path = '/' + std::string(100'000, 'x');
  change(hot_paths, path, 3);
  EXPECT_EQ(hot_paths.of(path).notifications, 3);
  hot_paths.for_each_notified([](std::string_view kept) { EXPECT_EQ(kept.size(), HotPaths::path_bytes); });
}

TEST(HotPaths, KeepsAPathPopularUntilBothItsWatchesAndItsStreamsAreFew) {
  HotPaths hot_paths;
  const auto crowds = [&] {
    std::size_t count = 0;
    std::string next;
    for (bool is_done = false; !is_done;) {
      watch::WorkMeter work;
      work.begin_slice(1);
      is_done = hot_paths.for_each_popular(next, work, [&](std::string_view /*path*/) { ++count; });
    }
    return count;
  };
  hot_paths.add_popular("/a");
  hot_paths.add_popular("/a");
  hot_paths.remove_popular("/a");
  EXPECT_EQ(crowds(), 1);
  hot_paths.remove_popular("/a");
  EXPECT_EQ(crowds(), 0);
}

}  // namespace
}  // namespace rookery::watch
