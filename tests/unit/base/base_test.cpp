#include <gtest/gtest.h>

#include <random>
#include <string>

#include "base/buffer.hpp"
#include "base/log.hpp"
#include "rookery/path.hpp"

namespace rookery {
namespace {

using namespace std::string_view_literals;

TEST(Path, AcceptsWhatZooKeeperAccepts) {
  for (const auto path :
       {"/"sv, "/a"sv, "/a/b"sv, "/.a"sv, "/..."sv, "/a b"sv, "/\u00a0"sv, "/\ud7ff"sv, "/\uf900"sv}) {
    EXPECT_TRUE(is_valid_path(path)) << path;
  }
}

TEST(Path, RefusesBadShapesAndCharacters) {
  for (const auto path :
       {""sv, "a"sv, "/a/"sv, "//"sv, "/a//b"sv, "/."sv, "/a/../b"sv, "/a\0b"sv, "/\x1f"sv, "/\x7f"sv, "/\xc2\x9f"sv,
        "/\ue000"sv, "/\ufff0"sv, "/\U0001f600"sv, "/\xc0\xaf"sv, "/\xe2\x82"sv, "/\xed\xa0\x80"sv}) {
    EXPECT_FALSE(is_valid_path(path)) << printable(path);
  }
}

TEST(Path, Scopes) {
  EXPECT_TRUE(is_in_scope("/a", "/", Scope::children));
  EXPECT_FALSE(is_in_scope("/", "/", Scope::children));
  EXPECT_FALSE(is_in_scope("/a/b", "/", Scope::children));
  EXPECT_TRUE(is_in_scope("/a/b", "/a", Scope::children));
  EXPECT_TRUE(is_in_scope("/a", "/a", Scope::subtree));
  EXPECT_FALSE(is_in_scope("/ab", "/a", Scope::subtree));
  EXPECT_FALSE(is_in_scope("/a/b", "/a", Scope::node));
}

TEST(Path, AWalkFinishesASubtreeBeforeTheNextSibling) {
  EXPECT_TRUE(walks_before("/a", "/a/b"));
  EXPECT_TRUE(walks_before("/a/z", "/a-b"));
  EXPECT_FALSE(walks_before("/a", "/a"));
}

TEST(Buffer, BehavesLikeAQueueOfBytes) {
  std::mt19937 random(1);
  Buffer buffer;
  std::string model;
  for (int step = 0; step < 5000; ++step) {
    const std::string bytes(random() % 700, static_cast<char>(step));
    buffer.append(bytes);
    model += bytes;
    const std::size_t taken = random() % (model.size() + 1);
    buffer.consume(taken);
    model.erase(0, taken);
    if (random() % 50 == 0) buffer.shrink();
    ASSERT_EQ(buffer.view(), model);
  }
}

TEST(Log, ControlCharactersAreSpeltOut) { EXPECT_EQ(printable("a\nb\x1b[0m é"), "a\\x0ab\\x1b[0m é"); }

}  // namespace
}  // namespace rookery
