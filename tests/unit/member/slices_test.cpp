// Large transactions and long reads are done in slices, and nobody can tell but by the pings that are answered
// meanwhile.

#include <fmt/core.h>

#include <map>

#include "support/served.hpp"
#include "wire/extension.pb.h"
#include "wire/multi.hpp"

namespace rookery::test {
namespace {

using namespace request;
using namespace std::chrono_literals;

class Slices : public Served {
 protected:
  static constexpr int nodes = 10'000;

  Slices() {
    host.settings.max_request_bytes = 4 * limits::mib;
    restart();
    EXPECT_TRUE(writer.connect(host));
    must(multi({create("/dir"), create("/quiet", "calm")}));
  }

  static std::string child(int number) { return fmt::format("/dir/{:060}", number); }
  static std::vector<Request> creates(CreateMode mode = CreateMode::persistent) {
    std::vector<Request> parts;
    parts.reserve(nodes + 1);
    for (int node = 0; node < nodes; ++node) parts.push_back(create(child(node), "", mode));
    return parts;
  }

  void step_until_paused() {
    while (!host.service().is_mid_transaction()) ASSERT_TRUE(host.step());
  }
  /// Takes one step, in which the client must get the reply to the request.
  Message answer_at_once(WireClient& who, const Request& request) {
    const std::int32_t xid = who.post(request);
    host.step();
    EXPECT_TRUE(!who.inbox.empty() && who.inbox.back().xid == xid);
    if (who.inbox.empty()) return {};
    Message reply = who.inbox.back();
    who.inbox.pop_back();
    return reply;
  }

  WireClient writer;
};

TEST_F(Slices, ALargeMultiIsAtomicWhileOtherNodesAndPingsAreServed) {
  const Zxid before = host.service().machine.last_zxid();
  writer.post(multi(creates()));
  step_until_paused();
  client.post(exists("/dir"));
  client.post(exists(child(nodes - 1)));

  EXPECT_EQ(answer_at_once(client, ping()).zxid, before);
  const Message reply = answer_at_once(other, get_data("/quiet"));
  EXPECT_EQ(reply.as<wire::DataReply>().data, "calm");
  EXPECT_EQ(reply.zxid, before);
  EXPECT_TRUE(host.service().is_mid_transaction() && client.inbox.empty());
  host.settle();
  ASSERT_EQ(client.inbox.size(), 2);
  EXPECT_EQ(client.inbox[0].as<Stat>().num_children, nodes);
  EXPECT_EQ(client.inbox[1].error, Error::ok);
}

TEST_F(Slices, NobodySeesAPartOfALargeMultiThatFailsAtItsEnd) {
  std::vector<Request> parts = creates();
  parts.push_back(check("/none"));
  ASSERT_EQ(client.call(add_watch("/", wire::AddWatchMode::recursive)).error, Error::ok);
  writer.post(multi(parts));
  step_until_paused();
  for (int node = 0; host.service().is_mid_transaction(); ++node, host.step()) client.post(exists(child(node)));
  host.settle();

  EXPECT_GT(client.inbox.size(), 3);
  for (const Message& reply : client.inbox) EXPECT_EQ(reply.error, Error::no_node);
  EXPECT_EQ(wire::failure_of_multi(writer.inbox.back().body), Error::no_node);
  EXPECT_EQ(tree().find("/dir")->child_count(), 0);
}

TEST_F(Slices, TheEndOfASessionShowsAllAtOnceAndOnlyAfterItsEvents) {
  writer.call(multi(creates(CreateMode::ephemeral)));
  ASSERT_EQ(client.call(add_watch("/dir", wire::AddWatchMode::recursive)).error, Error::ok);
  const Zxid before = host.service().machine.last_zxid();
  writer.post(close_session());
  step_until_paused();
  // The last node is removed last, so it is read as it was until the transaction gets to it.
  for (; host.service().is_mid_transaction(); host.step()) client.post(exists(child(nodes - 1)));
  host.settle();

  int events = 0;
  std::map<Error, int> replies;
  for (const Message& message : client.inbox) {
    if (message.xid == wire::xid::event) {
      ++events;
      continue;
    }
    ++replies[message.error];
    EXPECT_EQ(events, message.error == Error::ok ? 0 : nodes);
    EXPECT_EQ(message.zxid == before, message.error == Error::ok);
  }
  EXPECT_GT(replies[Error::ok], 0);
  EXPECT_GT(replies[Error::no_node], 0);
}

TEST_F(Slices, ACrashInTheMiddleOfATransactionLosesNoneOfIt) {
  writer.post(multi(creates()));
  step_until_paused();
  restart();
  EXPECT_EQ(must(exists("/dir")).as<Stat>().num_children, nodes);
}

TEST_F(Slices, OnlyAClientThatSaysSoGetsItsPingsAnsweredEarlyIfItKnowsTheExtensions) {
  ASSERT_EQ(client.call(get_data("/zookeeper/rookery")).error, Error::ok);
  writer.post(multi(creates()));
  step_until_paused();
  const std::int32_t read = client.post(exists("/dir"));
  client.post(ping());
  client.post({wire::OpCode::ping, wire::encode(true)});
  host.settle();
  std::vector<std::int32_t> order;
  std::ranges::transform(client.inbox, std::back_inserter(order), &Message::xid);
  EXPECT_THAT(order, testing::ElementsAre(wire::xid::ping, read, wire::xid::ping));
}

TEST_F(Slices, LongReadsShowOneZxidWhileWritesGoOn) {
  writer.call(multi(creates(CreateMode::ephemeral)));
  const Request listings{wire::OpCode::multi_read,
                         multi({get_children("/dir"), get_data("/none"), get_children("/dir")}).body};
  for (int round = 0; round < 5; ++round) {
    client.post(get_children("/dir"));
    client.post(listings);
    writer.post({wire::OpCode::get_ephemerals, wire::encode(std::string_view("/dir"))});
  }
  std::map<Zxid, std::size_t> children{{host.service().machine.last_zxid(), nodes}};
  for (int node = 0; node < 100; ++node, host.step()) other.post(create(fmt::format("/dir/{}", node)));
  host.settle();
  for (const Message& reply : other.inbox) children.emplace(reply.zxid, nodes + children.size());

  ASSERT_EQ(client.inbox.size(), 10);
  for (std::size_t at = 0; at < client.inbox.size(); at += 2) {
    EXPECT_EQ(client.inbox[at].as<std::vector<std::string>>().size(), children.at(client.inbox[at].zxid));
    wire::Reader parts(client.inbox[at + 1].body);
    for (int listing = 0; listing < 2; ++listing) {
      EXPECT_EQ(parts.read<wire::MultiHeader>().op, wire::OpCode::get_children);
      EXPECT_EQ(parts.read<std::vector<std::string>>().size(), children.at(client.inbox[at + 1].zxid));
      if (listing == 1) break;
      EXPECT_EQ(parts.read<wire::MultiHeader>().error, Error::no_node);
      parts.read<Error>();
    }
    EXPECT_TRUE(parts.read<wire::MultiHeader>().done && parts.ok() && parts.rest().empty());
  }
  ASSERT_EQ(writer.inbox.size(), 5);
  for (const Message& reply : writer.inbox) EXPECT_EQ(reply.as<std::vector<std::string>>().size(), nodes);
}

TEST_F(Slices, ALargeValueIsCopiedInPiecesAndArrivesWholeInTheTreeTheHistoryAndTheCheckpoint) {
  std::string large(3 * limits::mib + 1, '\0');
  std::ranges::generate(large, [random = std::mt19937(1)]() mutable { return static_cast<char>(random()); });
  const Zxid before = host.service().machine.last_zxid();
  EXPECT_EQ(writer.call(set_data("/none", large)).error, Error::no_node);
  other.post(set_data("/quiet", "in the open batch"));
  ASSERT_EQ(writer.call(create("/large", large)).error, Error::ok);
  large.front() = static_cast<char>(~large.front());
  ASSERT_EQ(writer.call(set_data("/large", large)).error, Error::ok);
  host.run_for(2s);
  ASSERT_GE(host.service().checkpoint_saved, host.disk().last_index());

  restart();
  EXPECT_TRUE(must(get_data("/large")).as<wire::DataReply>().data == large);
  wire::pb::OpenStream stream;
  stream.set_path("/large");
  stream.set_after(to_int(before));
  stream.set_with_data(true);
  stream.set_credit(100 * limits::mib);
  ASSERT_EQ(client.call({wire::OpCode::open_stream, stream.SerializeAsString()}).error, Error::ok);
  const auto has_value = [&](const Message& batch) { return batch.body.ends_with(large); };
  EXPECT_EQ(std::ranges::count_if(client.inbox, has_value), 1);
}

TEST_F(Slices, WritesGoOnIfTheReaderOfALongReplyLeaves) {
  writer.call(multi(creates()));
  client.post({wire::OpCode::multi_read, multi(std::vector(20, get_children("/dir"))).body});
  host.step();
  host.step();
  ASSERT_TRUE(client.inbox.empty());
  client.cut();
  must(create("/after"));
}

TEST_F(Slices, TheWatchesOfAClientThatHasGoneFireNoMoreAndAreFreedInSlices) {
  for (int node = 0; node < nodes; ++node) client.post(add_watch(child(node), wire::AddWatchMode::recursive));
  host.settle();
  ASSERT_EQ(other.call(exists(child(0), true)).error, Error::no_node);
  client.cut();
  EXPECT_TRUE(host.service().watches.needs_tidying());
  EXPECT_EQ(host.service().watches.count(), 1);
  writer.call(create(child(0)));
  EXPECT_EQ(other.inbox.size(), 1);
  EXPECT_FALSE(host.service().watches.needs_tidying());
  EXPECT_EQ(host.service().watches.watchers_on(child(1)), 0);
}

}  // namespace
}  // namespace rookery::test
