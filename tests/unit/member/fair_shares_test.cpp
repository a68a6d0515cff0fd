// No client or address gets all of the log, the buffers, the watches or the sessions.

#include <fmt/core.h>

#include "member/requests/write_window.hpp"
#include "support/served.hpp"

namespace rookery::test {
namespace {

using namespace request;
using namespace std::chrono_literals;

class FairShares : public Served {
 protected:
  bool connect_from(WireClient& who, const std::string& address) {
    who.dial(host, address);
    who.send_handshake(60s);
    host.settle();
    return who.is_attached();
  }
};

TEST_F(FairShares, ALoneWriteDoesNotWaitForAFloodThatIsStillInItsSockets) {
  must(create("/n"));
  std::deque<WireClient> flood(8);
  for (WireClient& one : flood) ASSERT_TRUE(one.connect(host));
  host.holds_log = true;
  for (WireClient& one : flood) {
    for (int write = 0; write < 5'000; ++write) one.post(set_data("/n", std::string(100, 'x')));
  }
  host.settle();
  client.post(set_data("/n", "quiet"));
  host.settle();
  host.holds_log = false;
  host.settle();
  ASSERT_EQ(client.inbox.size(), 1);
  EXPECT_LT(client.inbox.front().as<Stat>().version, 2'500);
  EXPECT_EQ(must(exists("/n")).as<Stat>().version, 40'001);
}

TEST_F(FairShares, FloodsShareTheLogByBytes) {
  must(create("/n"));
  for (int write = 0; write < 400; ++write) client.post(set_data("/n", std::string(100'000, 'x')));
  for (int write = 0; write < 40'000; ++write) other.post(set_data("/n", std::string(1'000, 'x')));
  // The clock runs, so that the window stays as small as it would on a real disk.
  for (; client.inbox.size() < 200; clock.advance(5ms)) ASSERT_TRUE(host.step());
  EXPECT_THAT(other.inbox.size(), testing::AllOf(testing::Gt(10'000), testing::Lt(35'000)));
}

TEST_F(FairShares, OneAddressLeavesWatchesForOthers) {
  host.settings.max_watch_bytes = 800 * (limits::watch_overhead_bytes + 5);
  restart();
  int watches = 0;
  while (client.call(exists(fmt::format("/{:04}", watches), true)).error == Error::no_node) ++watches;
  EXPECT_NEAR(watches, 700, 1);
  EXPECT_EQ(other.call(exists("/same", true)).error, Error::api_error);
  WireClient stranger;
  ASSERT_TRUE(connect_from(stranger, "10.0.0.2"));
  EXPECT_EQ(stranger.call(exists("/else", true)).error, Error::no_node);
}

TEST_F(FairShares, OneAddressLeavesSessionsForOthers) {
  host.settings.max_sessions = 80;
  restart();
  std::deque<WireClient> crowd;
  while (connect_from(crowd.emplace_back(), "10.0.0.1")) crowd.back().cut();
  EXPECT_NEAR(static_cast<double>(crowd.size()), 68, 2);
  WireClient stranger;
  EXPECT_TRUE(connect_from(stranger, "10.0.0.2"));
  EXPECT_TRUE(connect_from(crowd.front(), "10.0.0.1"));  // A session that exists can always be resumed.

  host.run_for(61s);
  EXPECT_TRUE(connect_from(crowd.back(), "10.0.0.1"));
}

TEST_F(FairShares, OneAddressLeavesBuffersForOthers) {
  host.settings.max_buffer_bytes = 8 * limits::mib;
  restart();
  std::deque<WireClient> crowd(40);
  for (WireClient& one : crowd) {
    ASSERT_TRUE(connect_from(one, "10.0.0.1"));
    one.send_bytes(wire::encode(std::int32_t{300'000}) + std::string(100'000, '\0'));
  }
  host.settle();
  must(create("/n", std::string(500'000, 'x')));
  EXPECT_EQ(must(get_data("/n")).body.size(), 500'072);
  for (const WireClient& one : crowd) EXPECT_TRUE(one.is_open());
}

/// Runs a flood through a pipe with this delay and this speed. Returns the window and the writes done in the last
/// second.
std::pair<std::size_t, std::size_t> run_flood(std::chrono::microseconds delay,
                                              std::chrono::nanoseconds time_per_write) {
  constexpr std::size_t write_bytes = 1'000;
  member::WriteWindow window;
  std::deque<std::pair<replica::Ticket, Instant>> in_flight;
  Instant now(1h);
  Instant last_done = now;
  std::size_t done = 0;
  std::size_t largest = 0;
  for (std::uint64_t number = 0; now < Instant(1h + 12s);) {
    for (; in_flight.size() * write_bytes < window.bytes(); ++number) {
      window.on_proposed({number, 0}, in_flight.size() * write_bytes, (in_flight.size() + 1) * write_bytes, now);
      last_done = std::max<Instant>(now + delay, last_done + time_per_write);
      in_flight.emplace_back(replica::Ticket{number, 0}, last_done);
    }
    now = in_flight.front().second;
    window.on_applied(in_flight.front().first, now);
    in_flight.pop_front();
    if (now < Instant(1h + 10s)) continue;
    ++done;
    largest = std::max(largest, window.bytes());
  }
  return {largest, done / 2};
}

TEST(WriteWindow, KeepsThePipeFullWithoutALongQueue) {
  for (const std::chrono::microseconds delay : {200us, 5'000us, 40'000us}) {
    SCOPED_TRACE(delay.count());
    constexpr auto time_per_write = 20us;
    const auto [window, writes_a_second] = run_flood(delay, time_per_write);
    EXPECT_GT(writes_a_second, 45'000);
    EXPECT_LT(window, 3 * std::max<std::size_t>(1'000 * (delay / time_per_write), member::WriteWindow::least_bytes));
  }
}

}  // namespace
}  // namespace rookery::test
