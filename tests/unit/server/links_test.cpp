#include <thread>

#include "base/limits.hpp"
#include "unit/server/peers.hpp"

namespace rookery::server {
namespace {

using namespace std::chrono_literals;
using namespace std::string_view_literals;
using Links = Peers;

TEST_F(Links, CarryWholeMessagesInOrderBothWays) {
  const Roster servers{line(1, "localhost"), line(2, "127.0.0.2")};
  Peer& one = start(1, servers);
  one.links->send(2, {"dropped, for want of a link"});
  EXPECT_EQ(one.links->backlog(2), 0);
  Peer& two = start(2, servers);
  ASSERT_TRUE(links_up(one, 1, two, 2));
  expect_delivery(one, 1, two, 2);
  expect_delivery(two, 2, one, 1);
}

TEST_F(Links, WorkTheSameOnAnIoThread) {
  io_threads = 1;
  const config::Config config = with_secret(std::string(32, 's'));
  const Roster servers{line(1), line(2)};
  Peer& one = start(1, servers, config);
  for (int round = 0; round < 2; ++round) {
    Peer& two = start(2, servers, config);
    ASSERT_TRUE(links_up(one, 1, two, 2));
    expect_delivery(one, 1, two, 2);
    two.links.reset();
    ASSERT_TRUE(eventually([&] { return !one.is_up[2]; }));
    EXPECT_FALSE(one.links->has_lanes(2));
  }
  EXPECT_THAT(one.changes, ElementsAre("+2", "-2", "+2", "-2"));
}

TEST_F(Links, AnUrgentMessageOvertakesALargeOneThatIsHalfSent) {
  const Roster servers{line(1), line(2)};
  Peer& one = start(1, servers);
  Peer& two = start(2, servers);
  ASSERT_TRUE(links_up(one, 1, two, 2));
  const std::size_t size = 5'000'000;
  one.links->send(2, {"large", replica::Lane::bulk, std::make_shared<std::string>(size, 'x')});
  ASSERT_TRUE(eventually([&] { return one.links->backlog(2) < size; }));
  one.links->send(2, {"urgent", replica::Lane::urgent});
  ASSERT_TRUE(eventually([&] { return two.received[1].size() == 2; }));
  EXPECT_TRUE(two.received[1].front() == "urgent");
}

TEST_F(Links, AMemberWhoseHelloDoesNotOfferPartsHasNoLanes) {
  Peer& one = start(1, {line(1)});
  const RawSocket old;
  old.connect(line(1).peer_port);
  // A hello from member 2 to member 1 as release 0.2.0 writes it, then an empty verdict and a message.
  old.send(
      "ROOKPEER\x01N\0\0\0\x16\x08\x02\x10\x01\x19"
      "DISKDISK"
      "\x21PROCESS!"
      "\0\0\0\0"
      "\0\0\0\x02hi"sv);
  ASSERT_TRUE(eventually([&] { return !one.received[2].empty(); }));
  EXPECT_THAT(one.received[2], ElementsAre("hi"));
  EXPECT_FALSE(one.links->has_lanes(2));
}

TEST_F(Links, MembersThatAllDialAtOnceSettleWithoutFlapping) {
  Roster servers;
  for (MemberId id = 1; id <= 7; ++id) servers.push_back(line(id));
  std::vector<Peer*> peers;
  for (const MemberId id : {4, 1, 7, 2, 6, 3, 5}) peers.push_back(&start(id, servers));
  ASSERT_TRUE(
      eventually([&] { return std::ranges::all_of(peers, [](Peer* peer) { return peer->changes.size() >= 6; }); }));
  run_for(1'500ms);
  for (const Peer* peer : peers) EXPECT_THAT(peer->changes, AllOf(testing::SizeIs(6), testing::Each(HasSubstr("+"))));
  EXPECT_THAT(log(), Not(HasSubstr("warning")));
}

TEST_F(Links, AMemberThatStopsIsDownForThatReasonAndComesBack) {
  const Roster servers{line(1), line(2), line(3)};
  Peer& stays = start(2, servers);
  for (const MemberId id : {1, 3, 1, 3}) {
    Peer& goes = start(id, servers);
    ASSERT_TRUE(links_up(stays, 2, goes, id));
    goes.links.reset();
    ASSERT_TRUE(eventually([&] { return !stays.is_up[id]; }));
  }
  EXPECT_THAT(stays.changes, ElementsAre("+1", "-1", "+3", "-3", "+1", "-1", "+3", "-3"));
  EXPECT_THAT(log(), Not(HasSubstr("silent")));
}

TEST_F(Links, AnUnlistedMemberIsAcceptedAndItsLinkOutlastsChangesToTheList) {
  Peer& old = start(2, {line(2)});
  Peer& joiner = start(1, {line(1), line(2)});
  ASSERT_TRUE(links_up(old, 2, joiner, 1));
  old.links->set_peers({line(1), line(2)});
  joiner.links->set_peers({});
  run_for(300ms);
  EXPECT_THAT(old.changes, ElementsAre("+1"));
}

TEST_F(Links, ThePortAndTheDiallingFollowTheList) {
  Peer& one = start(1, {});
  Peer& two = start(2, {line(1), line(2)});
  ASSERT_TRUE(logs("no link with member 1 at 127.0.0.1"));
  one.links->set_peers({line(1, "127.0.0.3")});
  two.links->set_peers({line(1, "127.0.0.3"), line(2)});
  EXPECT_TRUE(links_up(one, 1, two, 2));
}

TEST_F(Links, SilenceEndsALinkButAStallOfOurOwnDoesNot) {
  const Roster servers{line(1), line(2)};
  Peer& one = start(1, servers);
  Peer& two = start(2, servers);
  ASSERT_TRUE(links_up(one, 1, two, 2));
  two.beats = false;
  run_for(250ms);
  std::this_thread::sleep_for(5'500ms);
  run_for(250ms);
  EXPECT_THAT(one.changes, ElementsAre("+2"));
  ASSERT_TRUE(eventually([&] { return one.changes.size() == 3; }));
  EXPECT_THAT(log(), HasSubstr("lost the link with member 2: it has been silent for 5 s"));
}

TEST_F(Links, ASecondLiveProcessWithAPeersIdIsRefused) {
  Peer& middle = start(2, {line(2)});
  for (const MemberId id : {1, 3}) {
    Peer& first = start(id, {line(2)}, {}, 77);
    ASSERT_TRUE(links_up(first, id, middle, 2));
    Peer& second = start(id, {line(2)}, {}, id == 1 ? 77 : 78);
    const std::string reason = "the id " + std::to_string(id) + " is repeated: two running servers have it" +
                               (id == 1 ? ", on copies of one data folder" : ";");
    EXPECT_TRUE(eventually([&] { return lines_with(reason) == 2; }));
    EXPECT_THAT(second.changes, IsEmpty());
  }
  EXPECT_THAT(middle.changes, ElementsAre("+1", "+3"));
}

TEST_F(Links, ARestartedMemberReplacesItsLinkThatWasNeverClosed) {
  Peer& middle = start(2, {line(2)});
  for (const MemberId id : {1, 3}) {
    Peer& before = start(id, {line(2)});
    ASSERT_TRUE(links_up(before, id, middle, 2));
    before.beats = false;
    before.links->set_peers({});
    Peer& after = start(id, {line(2)});
    ASSERT_TRUE(links_up(after, id, middle, 2));
  }
  EXPECT_THAT(middle.changes, ElementsAre("+1", "-1", "+1", "+3", "-3", "+3"));
  EXPECT_THAT(log(), AllOf(Not(HasSubstr("repeated")), Not(HasSubstr("silent"))));
}

TEST_F(Links, OurOwnIdOrAnotherMemberAtAnAddressIsNamedOnBothSides) {
  ServerLine mistaken = line(1);
  mistaken.id = 5;
  Peer& one = start(1, {line(1)});
  start(1, {mistaken});
  EXPECT_TRUE(eventually([&] { return lines_with("the id 1 is repeated") >= 2; }));
  start(2, {mistaken});
  EXPECT_TRUE(eventually([&] { return lines_with("the address given for member 5 leads to member 1") >= 2; }));
  one.links->set_peers({line(1), mistaken});
  EXPECT_TRUE(logs("leads back to this member"));
  EXPECT_THAT(one.changes, IsEmpty());
}

TEST_F(Links, StrangersAreNamedOnceAndClosed) {
  start(1, {line(1)});
  for (const auto& [bytes, remark] : std::map<std::string_view, std::string_view>{
           {"\0\0\0\x0b\0\0\0\0"sv, "like a ZooKeeper server"},
           {"\xff\xff\xff\xff\xff\xff\0\0"sv, "like a ZooKeeper server"},
           {"\x16\x03\x01", "starts with TLS"},
           {"ruok", "a peer port serves nobody else"},
           {"ROOKPEER\x02N", "version 2 of the peer protocol"},
           {"ROOKPEER\x01N\0\0\0\x02zz"sv, "makes no sense"},
           {"ROOKPEER\x01N\0\x01\0\0"sv, "65536 bytes, and the limit is 1024"}}) {
    for (int round = 0; round < 3; ++round) {
      const RawSocket stranger;
      stranger.connect(line(1).peer_port);
      stranger.send(bytes);
      ASSERT_TRUE(eventually([&] { return stranger.is_closed(); }));
    }
    EXPECT_EQ(lines_with(remark), 1) << remark;
  }
}

TEST_F(Links, IdleStrangersAreFewAndShortLivedAndKeepNobodyOut) {
  Peer& one = start(1, {line(1)});
  const std::vector<RawSocket> strangers(100);
  for (const RawSocket& stranger : strangers) stranger.connect(line(1).peer_port);
  Peer& two = start(2, {line(1)});
  ASSERT_TRUE(links_up(one, 1, two, 2));
  const auto closed = [&] { return std::ranges::count_if(strangers, &RawSocket::is_closed); };
  closed();  // Drops the greetings.
  EXPECT_GE(closed(), 100 - 32);
  EXPECT_TRUE(eventually([&] { return closed() == 100; }));
  EXPECT_THAT(one.changes, ElementsAre("+2"));
}

TEST_F(Links, AListedServerThatHangsUpIsNamed) {
  const RawSocket other;
  const ServerLine listed{.id = 2, .host = "127.0.0.1", .peer_port = other.reserve()};
  other.listen();
  start(1, {listed});
  EXPECT_TRUE(eventually([&] { return other.turn_away(), lines_with("is that a ZooKeeper server") > 0; }));
}

TEST_F(Links, AMessageOverTheLimitEndsTheLinkAndNamesTheSetting) {
  Peer& one = start(1, {line(1)});
  Peer& two = start(2, {line(1)});
  ASSERT_TRUE(links_up(one, 1, two, 2));
  two.links->send(1, {std::string(6 * limits::mib, 'x')});
  EXPECT_TRUE(logs("jute.maxbuffer must be the same"));
  EXPECT_THAT(one.received[2], IsEmpty());
}

TEST_F(Links, ABusyPortStopsTheStartAndIsRetriedLater) {
  std::optional<RawSocket> holder(std::in_place);
  const ServerLine own{.id = 1, .host = "127.0.0.1", .peer_port = holder->reserve()};
  holder->listen();
  EXPECT_THAT(refusal(1, {own}), HasSubstr("Address already in use; check server.1 and myid"));

  Peer& one = start(1, {});
  one.links->set_peers({own});
  ASSERT_TRUE(logs("Address already in use; trying again"));
  holder.reset();
  ASSERT_TRUE(logs("listening for other members"));
  EXPECT_TRUE(links_up(one, 1, start(2, {own}), 2));
}

TEST_F(Links, NamesThatDoNotResolveHoldUpNobody) {
  const config::Config config = with_secret(std::string(32, 's'));
  // No name server is asked for a name with an empty label.
  const Roster servers{line(1, "no..name"), line(2), line(3, "no..name")};
  Peer& one = start(1, servers, config);
  EXPECT_TRUE(links_up(one, 1, start(2, servers, config), 2));
  EXPECT_TRUE(logs("cannot listen for other members on no..name"));
  EXPECT_TRUE(logs("no link with member 3 at no..name"));
}

}  // namespace
}  // namespace rookery::server
