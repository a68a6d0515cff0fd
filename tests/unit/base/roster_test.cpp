#include "base/roster.hpp"

#include <gmock/gmock.h>

namespace rookery {
namespace {

std::string rewritten(std::string_view line) {
  const auto server = ServerLine::parse(line);
  if (!server) return "refused";
  EXPECT_EQ(ServerLine::parse(server->text()), server);
  return server->text();
}

TEST(Roster, ALineIsWrittenBackAsZooKeeperWritesIt) {
  EXPECT_EQ(rewritten("server.1=a:2888:3888"), "server.1=a:2888:3888:participant");
  EXPECT_EQ(rewritten("server.2=a:1:2:OBSERVER;2181"), "server.2=a:1:2:observer;0.0.0.0:2181");
  EXPECT_EQ(rewritten(" server.3 = a-b.c : 1 : 2 ; d : 3 \r"), "server.3=a-b.c:1:2:participant;d:3");
  EXPECT_EQ(rewritten("server.4=[::1]:1:2;[fe80::1%eth0]:3"), "server.4=[::1]:1:2:participant;[fe80::1%eth0]:3");
  EXPECT_EQ(rewritten("server.5=a:1:2;"), "server.5=a:1:2:participant");
}

TEST(Roster, MalformedLinesAreRefused) {
  for (const auto* line : {"", "server.1", "server.=a:1:2", "server.0=a:1:2", "server.-1=a:1:2", "member.1=a:1:2",
                           "server.1=a", "server.1=a:1", "server.1=:1:2", "server.1=a:0:2", "server.1=a:65536:2",
                           "server.1=a:1:2:witness", "server.1=a b:1:2", "server.1=[::1:1:2", "server.1=[::1]x:1:2",
                           "server.1=[", "server.1=a:1:2;b", "server.1=a:1:2;1;2", "server.1=a:1:2|b:1:2"}) {
    EXPECT_EQ(rewritten(line), "refused") << line;
  }
}

TEST(Roster, IsSortedByIdAndHasEachOnce) {
  const auto roster = parse_roster("server.10=b:1:2, server.9=a:1:2\r\n\n");
  ASSERT_TRUE(roster);
  EXPECT_EQ(text_of(*roster), "server.9=a:1:2:participant\nserver.10=b:1:2:participant\n");
  EXPECT_EQ(find_line(*roster, 10), &roster->back());
  EXPECT_EQ(find_line(*roster, 1), nullptr);
  EXPECT_EQ(parse_roster(""), Roster{});
  EXPECT_FALSE(parse_roster("server.1=a:1:2,server.1=b:1:2"));
  EXPECT_FALSE(parse_roster("server.1=a:1:2,junk"));
}

TEST(Roster, AListLeavesOutEmptyParts) { EXPECT_THAT(split_list(" 1, ,2 ,", ","), testing::ElementsAre("1", "2")); }

}  // namespace
}  // namespace rookery
