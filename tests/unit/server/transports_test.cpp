// Transports on real sockets, with the test in the place of the member. Each test runs with and without I/O threads.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>

#include "base/check.hpp"
#include "base/clock.hpp"
#include "server/clients/port.hpp"

namespace rookery::server {
namespace {

std::string frame_of(std::size_t length) { return wire::encode(std::string_view(std::string(length, 'x'))); }

Buffer buffer_of(std::string_view bytes) {
  Buffer buffer;
  buffer.append(bytes);
  return buffer;
}

class Transported : public ::testing::TestWithParam<std::size_t>, public Transport::Reports {
 protected:
  Transported() {
    config_.max_connections_per_address = 1;
    const std::uint16_t number = port_.bind("127.0.0.1", 0);
    address_ = {AF_INET, htons(number), {htonl(INADDR_LOOPBACK)}};
    port_.start();
    threads_.start();
    client.emplace(connect());
    run_until([this] { return link != nullptr; });
  }
  ~Transported() override { threads_.stop(); }

  net::Descriptor connect() {
    net::Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    ROOKERY_CHECK(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address_), sizeof address_) == 0 &&
                  fcntl(socket.get(), F_SETFL, O_NONBLOCK) == 0);
    return socket;
  }

  /// Runs the core loop, and meanwhile moves the client's bytes.
  void run_until(const std::function<bool()>& is_done) {
    const Instant end = current_time() + std::chrono::seconds(30);
    while (!is_done()) {
      ROOKERY_CHECK(current_time() < end);
      if (client) serve_client();
      core_.run_one_for(Millis(1));
    }
  }

  /// Lends `bytes` to the transport, and returns them once they have come back.
  Buffer receive(Buffer bytes, std::size_t credit) {
    const std::size_t capacity = bytes.capacity();
    link->receive({std::move(bytes), capacity, credit, limits::mib});
    run_until([this] { return input_.has_value(); });
    return *std::exchange(input_, std::nullopt);
  }

  Buffer send(Buffer output, Instant deadline = Instant::max()) {
    link->send(std::move(output), deadline);
    run_until([this] { return rest_.has_value(); });
    return *std::exchange(rest_, std::nullopt);
  }

  bool is_writable_within(Millis time) {
    const Instant end = current_time() + time;
    run_until([&] { return is_writable_ || current_time() >= end; });
    return std::exchange(is_writable_, false);
  }

  void await_writable() {
    run_until([this] { return is_writable_; });
    is_writable_ = false;
  }

  member::Link* link = nullptr;
  bool is_disconnected = false;
  std::vector<member::Bound> refusals;

  std::optional<net::Descriptor> client;
  std::string client_unsent;
  std::string client_received;
  bool client_reads = true;
  bool has_client_met_end = false;

 private:
  void serve_client() {
    const ssize_t sent = ::send(client->get(), client_unsent.data(), client_unsent.size(), MSG_NOSIGNAL);
    client_unsent.erase(0, std::max<ssize_t>(sent, 0));
    if (!client_reads) return;
    std::array<char, 64 * limits::kib> bytes{};
    const ssize_t size = ::recv(client->get(), bytes.data(), bytes.size(), 0);
    client_received.append(bytes.data(), std::max<ssize_t>(size, 0));
    if (size == 0) has_client_met_end = true;
  }

  void on_received(Buffer input) override { input_ = std::move(input); }
  void on_sent(Buffer rest) override { rest_ = std::move(rest); }
  void on_writable() override { is_writable_ = true; }
  void on_disconnected() override { is_disconnected = true; }

  Transport::Reports* on_arrival(member::Link& arrived) {
    link = &arrived;
    return this;
  }

  std::optional<Buffer> input_;
  std::optional<Buffer> rest_;
  bool is_writable_ = false;

  config::Config config_;
  sockaddr_in address_{};
  net::Loop core_{1};
  boost::asio::executor_work_guard<net::Loop::executor_type> keeps_running_ = make_work_guard(core_);
  net::Threads threads_{core_, GetParam()};
  Sockets sockets_{threads_, config_};
  Port port_{sockets_,
             Protocol::zookeeper,
             std::nullopt,
             {[this](member::Link& arrived, const Transports::Arrival& /*arrival*/) { return on_arrival(arrived); },
              [this](member::Bound bound) { refusals.push_back(bound); }}};
};

INSTANTIATE_TEST_SUITE_P(Threads, Transported, ::testing::Values(0, 2));

TEST_P(Transported, NoMoreThanTheCreditIsRead) {
  const std::string frames = frame_of(96) + frame_of(196) + frame_of(296);
  client_unsent = frames;
  EXPECT_EQ(receive({}, 100).view(), frames.substr(0, 100));
  EXPECT_EQ(receive({}, 3).view(), frames.substr(100, 3));
  EXPECT_EQ(receive(buffer_of(frames.substr(100, 3)), 2'000).view(), frames.substr(100));
}

TEST_P(Transported, ALargeFrameComesBackWholeInTheRoomThatWasMadeForIt) {
  const std::string frame = frame_of(900'000);
  client_unsent = frame + frame;
  Buffer input = receive({}, 2'000);
  input.reserve(frame.size() - input.size());
  const char* const room = input.data();
  input = receive(std::move(input), frame.size() + 100'000);
  EXPECT_EQ(static_cast<const void*>(input.data()), room);
  EXPECT_TRUE(input.view() == frame);
}

TEST_P(Transported, OutputPastItsDeadlineIsNotWritten) {
  EXPECT_EQ(send(buffer_of("late"), current_time() - Millis(1)).view(), "late");
  await_writable();
  EXPECT_TRUE(send(buffer_of("in time"), current_time() + std::chrono::hours(1)).empty());
  link->close();
  run_until([this] { return has_client_met_end; });
  EXPECT_EQ(client_received, "in time");
}

TEST_P(Transported, TheKernelTakesLittleForAClientThatDoesNotRead) {
  const std::string output(4 * limits::mib, 'y');
  client_reads = false;
  Buffer rest = send(buffer_of(output));
  EXPECT_GT(rest.size(), output.size() - 2 * limits::mib);

  client_reads = true;
  while (!rest.empty()) {
    await_writable();
    rest = send(std::move(rest));
  }
  run_until([&] { return client_received.size() == output.size(); });
  EXPECT_TRUE(client_received == output);
}

TEST_P(Transported, ASlowReadersProgressIsReportedBeforeTheKernelReportsRoom) {
  client_reads = false;
  Buffer rest = send(buffer_of(std::string(8 * limits::mib, 'y')));
  // The socket is full for certain once it has taken nothing more.
  for (std::size_t before = 0; before != rest.size();) {
    before = rest.size();
    if (is_writable_within(Millis(600))) rest = send(std::move(rest));
  }

  client_reads = true;
  run_until([this] { return client_received.size() >= 200 * limits::kib; });
  client_reads = false;
  EXPECT_TRUE(is_writable_within(std::chrono::seconds(20)));
}

TEST_P(Transported, AClientThatHasClosedOnlyItsOwnDirectionGetsItsAnswer) {
  ASSERT_EQ(::send(client->get(), "ruok", 4, 0), 4);
  shutdown(client->get(), SHUT_WR);
  EXPECT_EQ(receive({}, 2'000).view(), "ruok");
  EXPECT_TRUE(send(buffer_of("imok")).empty());
  run_until([this] { return client_received == "imok"; });
  EXPECT_FALSE(is_disconnected);
}

TEST_P(Transported, AClientThatLeavesIsNoticedWithoutALentBuffer) {
  client.reset();
  run_until([this] { return is_disconnected; });
  EXPECT_TRUE(is_disconnected);
}

TEST_P(Transported, AClosedConnectionNoLongerCountsOnceItsClientHasSeenTheEnd) {
  const net::Descriptor refused = connect();
  run_until([this] { return !refusals.empty(); });
  std::exchange(link, nullptr)->close();
  run_until([this] { return has_client_met_end; });
  const net::Descriptor admitted = connect();
  run_until([this] { return link != nullptr; });
  EXPECT_EQ(refusals, std::vector{member::Bound::address_connections});
}

}  // namespace
}  // namespace rookery::server
