#include "support/served.hpp"

namespace rookery::test {
namespace {

using namespace request;
using Pipelining = Served;

TEST_F(Pipelining, AReadSeesEarlierWritesAndNoLaterOnesAndTheMixIsOneBatch) {
  must(create("/n"));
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

}  // namespace
}  // namespace rookery::test
