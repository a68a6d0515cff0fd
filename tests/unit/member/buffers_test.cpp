// When buffers run short, clients wait. Only those that have stopped reading or sending lose their connections.

#include <fmt/core.h>

#include "support/served.hpp"

namespace rookery::test {
namespace {

using namespace request;
using namespace std::chrono_literals;

class Bounds : public Served {
 protected:
  static Request read_repeatedly(std::size_t times) {
    return {wire::OpCode::multi_read, multi(std::vector(times, get_data("/n"))).body};
  }

  std::size_t buffered_bytes() {
    std::size_t bytes = host.service().shared_values.bytes();
    for (const auto& [age, one] : host.member().clients()) {
      bytes += one->held_bytes();
    }
    return bytes;
  }
};

TEST_F(Bounds, AClientThatDoesNotReadIsPausedAndLosesNothing) {
  must(create("/n", std::string(100'000, 'x')));
  client.room = 0;
  for (int read = 0; read < 300; ++read) client.post(get_data("/n"));
  host.run_for(5s);
  EXPECT_LT(buffered_bytes(), 3 * limits::pause_bytes);
  client.room = WireClient::unlimited;
  host.settle();
  EXPECT_EQ(client.inbox.size(), 300);
}

TEST_F(Bounds, HoardersAreEvictedAndOthersServed) {
  host.settings.max_buffer_bytes = 8 * limits::mib;
  restart();
  const std::string large(500'000, 'x');
  must(create("/n", large));
  std::deque<WireClient> hoarders(40);
  for (std::size_t index = 0; WireClient & hoarder : hoarders) {
    ASSERT_TRUE(hoarder.connect(host));
    hoarder.room = 0;
    if (++index % 2 == 0) {
      hoarder.send_bytes(wire::encode(std::int32_t{1'000'000}) + large);
    } else {
      for (int read = 0; read < 20; ++read) hoarder.post(get_data("/n"));
    }
    host.settle();
    EXPECT_LE(buffered_bytes(), host.settings.max_buffer_bytes);
    must(exists("/n"));
  }
  client.post(set_data("/n", large));
  client.post(get_data("/n"));
  host.run_for(20s);
  EXPECT_EQ(client.inbox.size(), 2);
  EXPECT_FALSE(hoarders.front().is_open());
  hoarders.front().room = WireClient::unlimited;
  EXPECT_TRUE(hoarders.front().connect(host));
}

TEST_F(Bounds, WritersWhoseInputWouldFillTheBuffersAreAllServed) {
  host.settings.max_buffer_bytes = 32 * limits::mib;
  restart();
  must(create("/n"));
  std::deque<WireClient> writers(580);
  for (WireClient& writer : writers) ASSERT_TRUE(writer.connect(host));
  constexpr std::size_t writes = 60;
  const Request write = set_data("/n", std::string(1'000, 'x'));
  host.holds_log = true;
  for (WireClient& writer : writers) {
    for (std::size_t count = 0; count < writes; ++count) writer.post(write);
    host.run_for(1ms);
  }
  EXPECT_LT(buffered_bytes(), host.settings.max_buffer_bytes / 2);
  EXPECT_GT(writers.back().unsent_bytes(), 0);
  host.holds_log = false;
  host.run_for(1s);
  EXPECT_EQ(must(exists("/n")).as<Stat>().version, writers.size() * writes);
}

TEST_F(Bounds, ThoseWhoWaitForBuffersCannotKeepThemShortForEver) {
  host.settings.max_buffer_bytes = 8 * limits::mib;
  restart();
  const std::string large(500'000, 'x');
  must(create("/n", large));
  std::deque<WireClient> crowd(108);
  for (WireClient& one : crowd) ASSERT_TRUE(one.connect(host));
  host.holds_log = true;
  for (WireClient& one : crowd) {
    // The login holds back what follows until all the input is in.
    one.post(set_data("/zookeeper/none", ""));
    one.post({wire::OpCode::auth, wire::encode(wire::AuthRequest{0, "ip", ""})});
    one.post(set_data("/n", large));
  }
  host.settle();
  host.holds_log = false;
  host.settle();
  client.post(get_data("/n"));
  host.run_for(5s);
  EXPECT_EQ(client.inbox.size(), 1);
}

TEST_F(Bounds, AWaitForBuffersKeepsNoDeadClientsSessionAlive) {
  host.settings.max_buffer_bytes = 8 * limits::mib;
  restart();
  must(create("/n", std::string(7 * limits::mib / 8, 'x')));
  const Request large = read_repeatedly(7);
  WireClient dead;
  ASSERT_TRUE(dead.connect(host, 6s));
  ASSERT_EQ(dead.call(create("/e", "", CreateMode::ephemeral)).error, Error::ok);

  // Each takes over the buffers from the one before, and they keep ahead of it in the queue.
  std::deque<WireClient> hoarders(12);
  for (WireClient& hoarder : hoarders) ASSERT_TRUE(hoarder.connect(host));
  for (WireClient& hoarder : hoarders) {
    hoarder.room = 0;
    hoarder.post(large);
    host.settle();
  }
  dead.post(get_data("/n"));
  host.run_for(6s - 1ms);
  ASSERT_TRUE(dead.inbox.empty());
  EXPECT_NE(tree().find("/e"), nullptr);
  host.run_for(101ms);
  EXPECT_EQ(tree().find("/e"), nullptr);
}

TEST_F(Bounds, RepliesThatDoNotFitTogetherGoOneAfterTheOther) {
  host.settings.max_buffer_bytes = 8 * limits::mib;
  restart();
  must(create("/n", std::string(900'000, 'x')));
  const Request large = read_repeatedly(5);
  for (WireClient* reader : {&client, &other}) {
    reader->room = 0;
    reader->post(large);
  }
  host.run_for(2s);
  EXPECT_LE(buffered_bytes(), host.settings.max_buffer_bytes);
  client.room = other.room = WireClient::unlimited;
  host.run_for(200ms);
  EXPECT_EQ(client.inbox.size(), 1);
  EXPECT_EQ(other.inbox.size(), 1);

  // One that never reads does not keep the other waiting for long.
  client.room = 0;
  client.post(large);
  host.settle();
  other.post(large);
  host.run_for(6s);
  EXPECT_FALSE(client.is_open());
  EXPECT_EQ(other.inbox.size(), 2);
}

TEST_F(Bounds, WatchesPastTheirAllowanceAreRefusedUntilSomeFire) {
  host.settings.max_connection_watch_bytes = 10 * (limits::watch_overhead_bytes + 2);
  restart();
  for (int node = 0; node < 10; ++node)
    EXPECT_EQ(client.call(exists(fmt::format("/{}", node), true)).error, Error::no_node);
  EXPECT_EQ(client.call(exists("/a", true)).error, Error::api_error);
  EXPECT_EQ(other.call(exists("/a", true)).error, Error::no_node);
  must(create("/0"));
  EXPECT_EQ(client.call(exists("/a", true)).error, Error::no_node);
}

TEST_F(Bounds, AConnectionThatNeverGreetsIsClosed) {
  client.dial(host);
  client.send_bytes({"\0\0", 2});
  host.run_for(limits::handshake_time + 200ms);
  EXPECT_FALSE(client.is_open());
}

TEST_F(Bounds, ThousandsOfLargeWritesAtOnceWaitInTheirSocketsAtAnyBound) {
  for (const std::size_t bound : {2 * limits::mib + 64 * limits::kib, 16 * limits::mib}) {
    host.settings.max_buffer_bytes = bound;
    restart();
    const std::string path = fmt::format("/{}", bound);
    must(create(path));
    std::deque<WireClient> writers(500);
    for (WireClient& writer : writers) ASSERT_TRUE(writer.connect(host));
    host.holds_log = true;
    for (WireClient& writer : writers) writer.post(set_data(path, std::string(100'000, 'x')));
    host.run_for(3s);
    EXPECT_LE(buffered_bytes(), bound);
    host.holds_log = false;
    while (host.step()) ASSERT_LE(buffered_bytes(), bound);
    for (const WireClient& writer : writers) EXPECT_EQ(writer.inbox.size(), 1);
  }
}

TEST_F(Bounds, SlowReadersOfOneLargeValueShareOneCopyOfItAndKeepItWhenTheNodeChanges) {
  host.settings.max_buffer_bytes = 4 * limits::mib;
  restart();
  const std::string large(1'000'000, 'x');
  must(create("/n", large));
  std::deque<WireClient> readers(50);
  for (WireClient& reader : readers) {
    ASSERT_TRUE(reader.connect(host, 6s));
    reader.room = 0;
    reader.post(get_data("/n"));
  }
  host.settle();
  EXPECT_EQ(host.service().shared_values.bytes(), large.size());
  must(set_data("/n", "y"));

  // This takes longer than the sessions' timeout, and the readers ping as stock clients do.
  for (int second = 0; second < 11; ++second) {
    for (WireClient& reader : readers) {
      reader.room = 100'000;
      reader.post(ping());
    }
    host.run_for(1s);
    EXPECT_LE(buffered_bytes(), host.settings.max_buffer_bytes);
  }
  for (const WireClient& reader : readers) {
    ASSERT_TRUE(reader.is_open() && !reader.inbox.empty());
    EXPECT_EQ(reader.inbox.front().as<wire::DataReply>().data, large);
  }
  EXPECT_EQ(host.service().shared_values.bytes(), 0);
}

TEST_F(Bounds, AStockClientWhoseWriteWaitsForBuffersGetsHeartbeatsAndKeepsItsSession) {
  host.settings.max_buffer_bytes = 2 * limits::mib;
  restart();
  must(create("/n"));
  WireClient waiting;
  ASSERT_TRUE(waiting.connect(host, 6s));
  Buffer slow;
  wire::write_frame(slow, wire::RequestHeader{1, wire::OpCode::set_data},
                    wire::Raw{set_data("/n", std::string(1'000'000, 'x')).body});
  for (int second = 0; !slow.empty(); ++second) {
    const std::string_view next = slow.view().substr(0, 100'000);
    client.send_bytes(next);
    slow.consume(next.size());
    host.run_for(1s);
    if (second == 0) waiting.post(set_data("/n", std::string(1'000'000, 'y')));
  }
  ASSERT_TRUE(client.is_open() && waiting.is_open());
  EXPECT_GE(std::ranges::count(waiting.inbox, wire::xid::ping, &Message::xid), 2);
  EXPECT_EQ(waiting.inbox.back().as<Stat>().version, 2);
}

}  // namespace
}  // namespace rookery::test
