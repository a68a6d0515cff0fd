#include <fmt/core.h>

#include "support/served.hpp"
#include "wire/extension.pb.h"

namespace rookery::test {
namespace {

using namespace request;
using namespace std::chrono_literals;
using Sessions = Served;

TEST_F(Sessions, ExpireNeverEarlyAndAtMostATenthOfASecondLate) {
  for (const Millis timeout : {6'000ms, 6'001ms, 7'777ms}) {
    for (const bool is_cut : {false, true}) {
      WireClient owner;
      ASSERT_TRUE(owner.connect(host, timeout));
      ASSERT_EQ(owner.call(create("/e", "", CreateMode::ephemeral)).error, Error::ok);
      host.run_for(timeout - 1ms);
      ASSERT_EQ(owner.call(ping()).error, Error::ok);
      if (is_cut) owner.cut();
      host.run_for(timeout - 1ms);
      EXPECT_NE(tree().find("/e"), nullptr);
      host.run_for(101ms);
      EXPECT_EQ(tree().find("/e"), nullptr);
      EXPECT_FALSE(owner.is_open());
      EXPECT_FALSE(owner.connect(host));
    }
  }
}

TEST_F(Sessions, GetAFullTimeoutAfterARestartAndKeepTheRestOfItThroughAFreeze) {
  must(create("/e", "", CreateMode::ephemeral));
  host.run_for(59s);
  host.restart();
  host.run_for(59s);
  clock.advance(10min);
  host.run_for(900ms - 1ms);  // The server cannot tell a freeze from up to 100 ms of its usual idle time.
  EXPECT_NE(tree().find("/e"), nullptr);
  host.run_for(101ms);
  EXPECT_EQ(tree().find("/e"), nullptr);
}

/// One of two members, which hears the other when the test says so.
class Twin : public MemoryHost {
 public:
  Twin(FakeClock& clock, MemberId id, member::Settings given = {}) : MemoryHost(clock, std::move(given), id) {
    settings.member = id;
    settings.servers = parse_roster("server.1=a:1:2,server.2=b:1:2").value();
    start();
    member().on_peer_up(3 - id);
  }

  void send(MemberId /*to*/, replica::PeerMessage message) override { sent_.push_back(std::move(message.envelope)); }
  void speak_to(Twin& peer) {
    settle();
    for (const std::string& message : std::exchange(sent_, {})) peer.member().on_peer_message(settings.member, message);
  }

 private:
  std::vector<std::string> sent_;
};

void run_together(Twin& first, Twin& second, Millis time) {
  for (; time > 0ms; time -= 10ms, first.clock().advance(10ms)) {
    first.speak_to(second);
    second.speak_to(first);
  }
}

TEST(Shrinking, ASyncOnTheLastMemberWaitsForWhatTheOtherHasAcknowledged) {
  FakeClock clock;
  Twin staying(clock, 1, {.x509_super_user = std::string(operator_subject), .checkpoint_bytes = 8});
  Twin leaving(clock, 2);
  run_together(staying, leaving, 10s);
  WireClient reader;
  WireClient writer;
  reader.subject = operator_subject;
  reader.connect(staying);
  writer.connect(leaving);
  run_together(staying, leaving, 1s);

  // The change of the roster starts a checkpoint, and the second write after it has to wait for that.
  staying.holds_checkpoints = true;
  wire::pb::ChangeMembers change;
  change.set_leaving("2");
  reader.call({wire::OpCode::change_members, change.SerializeAsString()});
  writer.call(create("/first"));
  writer.call(create("/second"));
  leaving.speak_to(staying);
  run_together(staying, leaving, 100ms);
  ASSERT_EQ(writer.inbox.size(), 2);
  ASSERT_EQ(writer.inbox.back().error, Error::ok);
  ASSERT_TRUE(staying.member().replica().is_alone());
  ASSERT_EQ(staying.service().machine.tree().find("/second"), nullptr);

  reader.post({wire::OpCode::sync, wire::encode(std::string_view("/"))});
  const std::int32_t read = reader.post(exists("/second"));
  staying.settle();
  staying.holds_checkpoints = false;
  staying.run_for(1s);
  ASSERT_EQ(reader.inbox.size(), 3);
  EXPECT_EQ(reader.inbox.back().xid, read);
  EXPECT_EQ(reader.inbox.back().error, Error::ok);
}

TEST(Handshakes, ASessionRefusedForBeingAheadTakesNoOtherConnectionWithIt) {
  FakeClock clock;
  Twin first(clock, 1);
  Twin second(clock, 2);
  run_together(first, second, 10s);

  WireClient ahead;
  ahead.last_zxid = Zxid{1'000'000};
  ahead.connect(first, 6s);
  run_together(first, second, 1s);
  ASSERT_FALSE(ahead.is_open());
  ASSERT_EQ(first.service().machine.sessions().size(), 1);

  // One of these is likely to get the memory of the refused connection.
  std::deque<WireClient> others(50);
  for (WireClient& other : others) other.connect(first);
  run_together(first, second, 10s);
  EXPECT_EQ(first.service().machine.sessions().size(), others.size());
  for (const WireClient& other : others) EXPECT_TRUE(other.is_attached());
}

class Extensions : public Served {
 protected:
  const Acl closed{{permission::all & ~permission::read, {"world", "anyone"}}};

  wire::pb::Page page(const std::string& after, std::uint32_t limit) {
    wire::pb::ListPage asked;
    asked.set_path("/p");
    asked.set_after(after);
    asked.set_limit(limit);
    asked.set_with_stat(true);
    asked.set_with_data(true);
    const Message reply = client.call({wire::OpCode::list_page, asked.SerializeAsString()});
    error = reply.error;
    wire::pb::Page listed;
    EXPECT_TRUE(listed.ParseFromString(reply.body));
    return listed;
  }

  std::string predecessor(const std::string& path, const std::string& contains = "") {
    wire::pb::WatchPredecessor asked;
    asked.set_path(path);
    asked.set_contains(contains);
    const Message reply = client.call({wire::OpCode::watch_predecessor, asked.SerializeAsString()});
    if (reply.error != Error::ok) return std::string(name_of(reply.error));
    wire::pb::Predecessor found;
    EXPECT_TRUE(found.ParseFromString(reply.body));
    return found.name();
  }

  Error error = Error::ok;
};

TEST_F(Extensions, PagesListEveryChildOnceInOrder) {
  must(create("/p"));
  std::vector<std::string> names;
  for (int child = 0; child < 300; ++child) {
    must(create("/p/" + names.emplace_back(std::to_string(child)), std::string(10'000, 'x')));
  }
  std::ranges::sort(names);
  for (const std::uint32_t limit : {0, 1, 30, 1'000}) {
    std::vector<std::string> listed;
    for (bool more = true; more;) {
      const wire::pb::Page next = page(listed.empty() ? "" : listed.back(), limit);
      ASSERT_GT(next.children_size(), 0);
      EXPECT_TRUE(limit == 0 || next.children_size() <= static_cast<int>(limit));
      EXPECT_LT(next.ByteSizeLong(), limits::page_bytes + 11'000);
      for (const auto& child : next.children()) listed.push_back(child.name());
      more = next.more();
    }
    EXPECT_EQ(listed, names);
  }
}

TEST_F(Extensions, APageShowsOnlyTheNameOfAChildThatCannotBeRead) {
  must(multi({create("/p"), create("/p/a", "secret", CreateMode::persistent, closed), create("/p/b", "open")}));
  const wire::pb::Page listed = page("", 0);
  ASSERT_EQ(listed.children_size(), 2);
  EXPECT_FALSE(listed.children(0).readable() || listed.children(0).has_data() || !listed.children(0).stat().empty());
  EXPECT_EQ(listed.children(1).data(), "open");
  EXPECT_EQ(listed.children(1).stat(), wire::encode(tree().find("/p/b")->stat()));
  must(set_acl("/p", closed));
  EXPECT_EQ(page("", 0).children_size(), 0);
  EXPECT_EQ(error, Error::no_auth);
}

TEST_F(Extensions, SearchesOfALongQueueDoNotPileUpBehindAWrite) {
  must(create("/p"));
  const std::string prefix = "/p/" + std::string(10'000, 'n');
  for (int child = 0; child < 110; ++child) must(create(prefix, "", CreateMode::persistent_sequential));
  wire::pb::WatchPredecessor asked;
  asked.set_path(prefix + "0000000109");
  asked.set_contains("-write-");

  host.holds_log = true;
  client.post(set_data("/p", ""));
  for (int search = 0; search < 5; ++search) client.post({wire::OpCode::watch_predecessor, asked.SerializeAsString()});
  host.settle();
  // What waits runs with the write, in a turn that nothing can cut short.
  for (const auto& [age, one] : host.member().clients()) EXPECT_LT(one->queue.size_bytes(), prefix.size());
  host.holds_log = false;
  host.settle();
  ASSERT_EQ(client.inbox.size(), 6);
  EXPECT_EQ(client.inbox.back().error, Error::ok);
}

TEST_F(Extensions, ALongSearchForAPredecessorTakesSeveralTurns) {
  must(multi({create("/p"), create("/p/write-", "", CreateMode::persistent_sequential)}));
  const std::string reader = "/p/" + std::string(10'000, 'r');
  for (int child = 0; child < 500; ++child) must(create(reader, "", CreateMode::persistent_sequential));
  wire::pb::WatchPredecessor asked;
  asked.set_path(reader + "0000000500");
  asked.set_contains("write");

  client.post({wire::OpCode::watch_predecessor, asked.SerializeAsString()});
  int turns = 0;
  for (; client.inbox.empty(); ++turns) ASSERT_TRUE(host.step());
  EXPECT_GT(turns, 3);
  wire::pb::Predecessor found;
  ASSERT_TRUE(found.ParseFromString(client.inbox.front().body));
  EXPECT_EQ(found.name(), "write-0000000000");
  EXPECT_EQ(host.service().watches.count(), 1);
}

TEST_F(Extensions, ThePredecessorFollowsTheQueueAsItChanges) {
  must(create("/p"));
  for (const char* name : {"/p/c-0000000001", "/p/a-0000000005"}) must(create(name));
  EXPECT_EQ(predecessor("/p/a-0000000005"), "c-0000000001");
  for (const char* name : {"/p/z-0000000003", "/p/y-0000000003", "/p/0-0000000005"}) must(create(name));
  EXPECT_EQ(predecessor("/p/a-0000000005"), "y-0000000003");
  other.call(multi({remove("/p/y-0000000003"), create("/p/x-0000000004"), check("/none")}));
  EXPECT_EQ(predecessor("/p/a-0000000005"), "y-0000000003");
  must(remove("/p/y-0000000003"));
  EXPECT_EQ(predecessor("/p/a-0000000005"), "z-0000000003");
}

TEST_F(Extensions, ThePredecessorIsFoundByNumberAndWatched) {
  must(create("/p"));
  for (const char* prefix : {"z-write-", "y-read-", "x-read-"}) {
    must(create(std::string("/p/") + prefix, "", CreateMode::ephemeral_sequential));
  }
  must(create("/p/unnumbered"));
  EXPECT_EQ(predecessor("/p/z-write-0000000000"), "");
  EXPECT_EQ(predecessor("/p/x-read-0000000002", "-write-"), "z-write-0000000000");
  EXPECT_EQ(predecessor("/p/unnumbered"), "BadArguments");
  EXPECT_EQ(predecessor("/p/gone-0000000009"), "NoNode");
  EXPECT_EQ(host.service().watches.count(), 1);
  EXPECT_EQ(predecessor("/p/x-read-0000000002"), "y-read-0000000001");

  must(remove("/p/y-read-0000000001"));
  ASSERT_EQ(client.inbox.size(), 1);
  EXPECT_EQ(client.inbox.front().as<wire::WatchEvent>().path, "/p/y-read-0000000001");
  must(set_acl("/p/z-write-0000000000", closed));
  EXPECT_EQ(predecessor("/p/x-read-0000000002"), "NoAuth");
}

using OneServer = Served;

TEST_F(OneServer, ASyncWaitsOnlyForEarlierWrites) {
  const Request sync{wire::OpCode::sync, wire::encode(std::string_view("/a"))};
  host.holds_log = true;
  EXPECT_EQ(client.call(sync).body, sync.body);

  other.post(create("/a"));
  host.settle();
  client.post(sync);
  client.post(exists("/a"));
  host.settle();
  EXPECT_TRUE(client.inbox.empty());
  host.holds_log = false;
  host.settle();
  ASSERT_EQ(client.inbox.size(), 2);
  EXPECT_EQ(client.inbox.back().error, Error::ok);
}

TEST_F(OneServer, ALullAfterManyWritesBringsACheckpoint) {
  host.settings.checkpoint_bytes = 100'000;
  restart();
  const LogIndex before = host.service().checkpoint_saved;
  must(create("/a", std::string(30'000, 'x')));
  host.run_for(200ms);
  EXPECT_EQ(host.service().checkpoint_saved, before);
  host.run_for(1s);
  EXPECT_GT(host.service().checkpoint_saved, before);
}

TEST_F(OneServer, BurstsOnALargeTreeAreAnsweredWhateverTheyHold) {
  for (int node = 0; node < 50'000; ++node) other.post(create(fmt::format("/{}", node)));
  host.settle();
  for (const Request& request : {get_data("/"), get_data("/7"), get_data("/none"), get_data(""),
                                 Request{wire::OpCode::get_data, "\x7f"}, remove("/7"), set_data("/7", "")})
    client.post(request);
  host.settle();
  std::vector<Error> errors;
  errors.reserve(client.inbox.size());
  for (const Message& reply : client.inbox) errors.push_back(reply.error);
  EXPECT_THAT(errors, testing::ElementsAre(Error::ok, Error::ok, Error::no_node, Error::no_node,
                                           Error::marshalling_error, Error::ok, Error::no_node));
}

}  // namespace
}  // namespace rookery::test
