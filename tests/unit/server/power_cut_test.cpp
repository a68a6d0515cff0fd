// A whole server on a disk that fails, under pipelined writes from a real socket. After each restart the tree must be
// what some prefix of those writes makes, a prefix that holds every acknowledged one.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <deque>
#include <future>
#include <map>
#include <random>

#include "base/check.hpp"
#include "server/server.hpp"
#include "support/faulty_disk.hpp"
#include "wire/frame.hpp"
#include "wire/multi.hpp"

namespace rookery::server {
namespace {

using testing::HasSubstr;
using wire::OpCode;

/// A session on a blocking socket.
class Connection {
 public:
  explicit Connection(std::uint16_t port) : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    ROOKERY_CHECK(::connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    const std::string password(wire::password_bytes, '\0');
    send_frame(wire::ConnectRequest{.timeout_ms = 60'000, .password = password});
    ROOKERY_CHECK(receive_frame().has_value());
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { ::close(socket_); }

  template <class Body>
  void send(OpCode op, const Body& body) {
    send_frame(wire::RequestHeader{++sent_, op}, body);
  }

  /// The body of the next reply, which must be a success. Nothing once the server has hung up.
  std::optional<std::string> receive() {
    const auto frame = receive_frame();
    if (!frame) return std::nullopt;
    wire::Reader reader(*frame);
    const auto header = reader.read<wire::ReplyHeader>();
    EXPECT_EQ(header.xid, ++received_);
    EXPECT_EQ(header.error, Error::ok);
    return std::string(reader.rest());
  }

 private:
  /// A failure shows when the reply does not come.
  template <class... Values>
  void send_frame(const Values&... values) {
    Buffer frame;
    wire::write_frame(frame, values...);
    ::send(socket_, frame.data(), frame.size(), MSG_NOSIGNAL);
  }

  std::optional<std::string> receive_frame() {
    for (;;) {
      const wire::Frame frame = wire::peek_frame(input_.view(), std::size_t{1} << 20);
      if (frame.status == wire::Frame::Status::whole) {
        input_.consume(frame.size);
        return std::string(frame.body);
      }
      const std::span<char> room = input_.reserve(4096);
      const ssize_t count = ::recv(socket_, room.data(), room.size(), 0);
      if (count <= 0) return std::nullopt;
      input_.commit(count);
    }
  }

  int socket_;
  Buffer input_;
  std::int32_t sent_ = 0;
  std::int32_t received_ = 0;
};

/// A server on its own thread. When the disk fails it goes away with its sockets, as its process would.
class RunningServer {
 public:
  RunningServer(const config::Config& config, rocksdb::Env* env)
      : server_(std::make_unique<Server>(config, env)),
        port_(server_->client_port()),
        failure_(std::async(std::launch::async, [this] { return serve(); })) {}
  ~RunningServer() { stop(); }

  std::uint16_t port() const { return port_; }

  /// Ends the server, and returns the message of the Failure that ended it first, if any did.
  std::string finish() {
    stop();
    return failure_.get();
  }

 private:
  void stop() {
    const std::scoped_lock lock(mutex_);
    if (server_) server_->stop();
  }

  std::string serve() {
    std::string message;
    try {
      server_->run();
    } catch (const Failure& failure) {
      message = failure.what();
    }
    const std::scoped_lock lock(mutex_);
    server_.reset();
    return message;
  }

  std::mutex mutex_;
  std::unique_ptr<Server> server_;
  std::uint16_t port_;
  std::future<std::string> failure_;
};

struct Node {
  std::string data;
  std::int32_t version = 0;  ///< Gives away a write that was replayed twice.

  bool operator==(const Node&) const = default;
};

using Tree = std::map<std::string, Node>;
/// What one request leaves at each path that it touches.
using Effect = std::map<std::string, std::optional<Node>>;

void take_effect(const Effect& effect, Tree& tree) {
  for (const auto& [path, node] : effect) {
    if (node) {
      tree[path] = *node;
    } else {
      tree.erase(path);
    }
  }
}

Tree read_tree(Connection& connection) {
  connection.send(OpCode::get_children, wire::ReadRequest{"/"});
  const auto names = wire::decode<std::vector<std::string>>(connection.receive().value()).value();
  Tree tree;
  for (const std::string& name : names) {
    if (name == "zookeeper") continue;
    const std::string path = "/" + name;
    connection.send(OpCode::get_data, wire::ReadRequest{path});
    const std::string body = connection.receive().value();
    const auto reply = wire::decode<wire::DataReply>(body).value();
    tree[path] = {std::string(reply.data.value()), reply.stat.version};
  }
  return tree;
}

class FailingDisk : public testing::TestWithParam<int> {
 protected:
  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }

  /// Writes until the fault that `arm` sets up stops the server, then restarts it, again and again.
  void survive(const std::function<void()>& arm, const std::string& message) {
    config::Config config;
    config.client_port = 0;
    config.data_dir = disk.root() / "data";
    config.log_dir = disk.root() / "log";
    config.settings.checkpoint_bytes = 20'000;

    for (int faults_left = 8;; --faults_left) {
      SCOPED_TRACE(faults_left);
      RunningServer server(config, disk.env());
      Connection connection(server.port());
      ASSERT_NO_FATAL_FAILURE(expect_a_prefix(read_tree(connection)));
      if (faults_left == 0) break;

      arm();
      write_until_hung_up(connection);
      ASSERT_THAT(server.finish(), testing::AllOf(HasSubstr(message), HasSubstr(disk.root())));
      if (below(4) == 0) {
        disk.repair();
      } else {
        disk.reboot(below(3) == 0 ? 0 : random_());
      }
    }
    EXPECT_GT(acknowledgements_, 0);
  }

  test::FaultyDisk disk;

 private:
  /// A create, set or delete that is valid after all those sent before it.
  std::pair<OpCode, std::string> random_operation(Effect& effect) {
    const std::string path = fmt::format("/node-{}", below(50));
    std::string data = std::to_string(random_());
    data.resize(below(30) == 0 ? below(100'000) : 20 + below(300), '.');

    const auto node = sent_.find(path);
    if (node == sent_.end()) {
      effect[path] = sent_[path] = {data};
      return {OpCode::create, wire::encode(path, data, open_acl(), CreateMode::persistent)};
    }
    const std::int32_t version = node->second.version;
    if (below(4) == 0) {
      effect[path].reset();
      sent_.erase(node);
      return {OpCode::remove, wire::encode(wire::VersionRequest{path, version})};
    }
    effect[path] = node->second = {data, version + 1};
    return {OpCode::set_data, wire::encode(wire::SetDataRequest{path, data})};
  }

  void send_random_write(Connection& connection) {
    Effect& effect = unanswered_.emplace_back();
    if (below(3) > 0) {
      const auto [op, body] = random_operation(effect);
      connection.send(op, wire::Raw{body});
      return;
    }
    Buffer multi;
    for (auto parts = 2 + below(5); parts > 0; --parts) {
      const auto [op, body] = random_operation(effect);
      wire::write(multi, wire::MultiHeader{op}, wire::Raw{body});
    }
    wire::write(multi, wire::end_of_multi);
    connection.send(OpCode::multi, wire::Raw{multi.view()});
  }

  void write_until_hung_up(Connection& connection) {
    const std::size_t window = std::size_t{1} << below(7);
    for (;;) {
      while (unanswered_.size() < window) send_random_write(connection);
      if (!connection.receive() || HasFailure()) return;
      take_effect(unanswered_.front(), acknowledged_);
      unanswered_.pop_front();
      ++acknowledgements_;
    }
  }

  void expect_a_prefix(const Tree& found) {
    for (; acknowledged_ != found; unanswered_.pop_front()) {
      ASSERT_FALSE(unanswered_.empty()) << "a write is lost, repeated, out of order or torn";
      take_effect(unanswered_.front(), acknowledged_);
    }
    unanswered_.clear();
    sent_ = found;
  }

  std::mt19937_64 random_{static_cast<std::uint64_t>(GetParam())};
  Tree acknowledged_;
  std::deque<Effect> unanswered_;
  Tree sent_;  ///< `acknowledged_` after all of `unanswered_`.
  int acknowledgements_ = 0;
};

TEST_P(FailingDisk, APowerCutLosesNoAcknowledgedWrite) {
  survive([&] { disk.cut_power_after(below(below(2) == 0 ? 100 : 1'500)); }, "the power is off");
}

TEST_P(FailingDisk, AFullDiskStopsTheServerWithoutAFalseAcknowledgement) {
  survive([&] { disk.fill_up_after(below(below(2) == 0 ? 100'000 : 5'000'000)); }, "disk is full");
}

TEST_P(FailingDisk, AFailedSyncStopsTheServerWithoutAFalseAcknowledgement) {
  survive([&] { disk.fail_sync_after(below(300)); }, "Input/output error");
}

INSTANTIATE_TEST_SUITE_P(Seeds, FailingDisk, testing::Range(0, 5));

}  // namespace
}  // namespace rookery::server
