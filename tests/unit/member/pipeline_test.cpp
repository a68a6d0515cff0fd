#include "support/served.hpp"

namespace rookery::test {
namespace {

using namespace request;
using Pipelining = Served;

TEST_F(Pipelining, AReadSeesEarlierWritesAndNoLaterOnesAndTheMixIsOneBatch) {
  // A connection's input is read in small pieces until it has sent something large.
  ASSERT_EQ(client.call(create("/n", std::string(20'000, 'x'))).error, Error::ok);
  must(set_data("/n", ""));
  const LogIndex before = host.disk().last_index();
  for (int round = 0; round < 200; ++round) {
    client.post(set_data("/n", std::to_string(round)));
    client.post(get_data("/n"));
  }
  host.settle();

  ASSERT_EQ(client.inbox.size(), 400);
  EXPECT_TRUE(std::ranges::is_sorted(client.inbox, {}, &Message::xid));
  for (int round = 0; round < 200; ++round) {
    EXPECT_EQ(client.inbox[2 * round + 1].as<wire::DataReply>().data, std::to_string(round));
  }
  EXPECT_EQ(host.disk().last_index(), before + 1);
}

TEST_F(Pipelining, NobodySeesAWriteBeforeItIsSynced) {
  must(create("/n", "old"));
  must(get_data("/n", true));
  host.holds_log = true;
  client.post(set_data("/n", "new"));
  host.run_for(Millis(1'000));
  EXPECT_TRUE(client.inbox.empty());
  EXPECT_TRUE(other.inbox.empty());
  EXPECT_EQ(must(get_data("/n")).as<wire::DataReply>().data, "old");

  host.holds_log = false;
  restart();
  EXPECT_EQ(must(get_data("/n")).as<wire::DataReply>().data, "old");
}

TEST_F(Pipelining, AnEventComesBeforeAnyReplyThatShowsItsChange) {
  must(create("/n"));
  client.post(set_data("/n", "first"));
  client.post(get_data("/n", true));
  client.post(set_data("/n", "second"));
  host.settle();

  ASSERT_EQ(client.inbox.size(), 4);
  EXPECT_EQ(client.inbox[2].xid, wire::xid::event);
  EXPECT_EQ(client.inbox[2].zxid, client.inbox[3].zxid);
}

TEST_F(Pipelining, TheWritesThatSurviveACrashAreAPrefixThatHoldsAllThatWereAnswered) {
  host.settings.checkpoint_bytes = 2'000;
  restart();
  for (int steps = 1; steps < 40; ++steps) {
    const std::string parent = "/" + std::to_string(steps);
    must(create(parent));
    client.inbox.clear();
    client.chunk_bytes = 333;
    for (int write = 0; write < 200; ++write) {
      client.post(create(parent + "/", std::to_string(write), CreateMode::persistent_sequential));
    }
    for (int step = 0; step < steps; ++step) host.step();
    host.serve_sockets();
    host.take_turn();
    restart();

    const state::Node& node = *tree().find(parent);
    EXPECT_GE(node.child_count(), client.inbox.size());
    if (!node.family) continue;
    int write = 0;
    for (const state::Node* child : node.family->children) EXPECT_EQ(child->data.bytes(), std::to_string(write++));
  }
}

TEST_F(Pipelining, ASilentCatchUpSendsHeartbeatsToStockClientsButNotToOurFirstClient) {
  // Without a history, a recursive watch has to visit its whole subtree, which takes many turns and finds nothing.
  host.settings.history_bytes = 0;
  restart();
  must(create("/wide"));
  const Request thousand = multi(std::vector(1'000, create("/wide/", "", CreateMode::persistent_sequential)));
  for (int round = 0; round < 150; ++round) must(thousand);
  const Zxid seen = other.last_zxid;
  must(create("/elsewhere"));
  const std::vector<std::string> wide{"/wide"};
  const std::vector<std::string> none;
  for (const bool knows_extensions : {false, true}) {
    WireClient watcher;
    ASSERT_TRUE(watcher.connect(host, Millis(6'000)));
    if (knows_extensions) {
      ASSERT_EQ(watcher.call(get_data("/zookeeper/rookery")).error, Error::ok);
    }
    const std::int32_t xid =
        watcher.post({wire::OpCode::set_watches2, wire::encode(seen, none, none, none, none, wide)});
    for (; watcher.is_open() && (watcher.inbox.empty() || watcher.inbox.back().xid != xid); host.step())
      clock.advance(Millis(400));
    ASSERT_TRUE(watcher.is_open());
    EXPECT_EQ(std::ranges::count(watcher.inbox, wire::xid::ping, &Message::xid) > 0, !knows_extensions);
  }
}

}  // namespace
}  // namespace rookery::test
