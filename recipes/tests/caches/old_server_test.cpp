// Servers before 3.6, played by a relay in front of a newer one.

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "cache_fixture.hpp"
#include "wire/frame.hpp"

namespace rookery::test {
namespace {

/// On addWatch the relay either closes the connection, or rewrites the request so that the server answers Unimplemented
/// and then closes it.
class OldServer {
 public:
  OldServer(std::uint16_t server_port, bool is_silent) : server_port_(server_port), is_silent_(is_silent) {
    sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(listener_, generic, size) != 0 || listen(listener_, 1) != 0 ||
        getsockname(listener_, generic, &size) != 0) {
      throw std::runtime_error("the relay cannot listen");
    }
    port = ntohs(address.sin_port);
    thread_ = std::jthread([this] {
      for (int client = 0; (client = accept(listener_, nullptr, nullptr)) >= 0; close(client)) {
        const int server = socket(AF_INET, SOCK_STREAM, 0);
        const sockaddr_in target = loopback(server_port_);
        if (connect(server, reinterpret_cast<const sockaddr*>(&target), sizeof target) == 0) relay(client, server);
        close(server);
      }
    });
  }

  ~OldServer() {
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
  }

  std::uint16_t port = 0;
  std::atomic<int> refusals = 0;

 private:
  static sockaddr_in loopback(std::uint16_t number) { return {AF_INET, htons(number), {htonl(INADDR_LOOPBACK)}}; }

  static std::string receive(int from, std::size_t size) {
    std::string bytes(size, '\0');
    bytes.resize(std::max<ssize_t>(recv(from, bytes.data(), size, MSG_WAITALL), 0));
    return bytes;
  }

  void relay(int client, int server) {
    constexpr std::size_t opcode_at = 8;
    constexpr std::int32_t add_watch = 106;
    constexpr std::int32_t unknown = 999;
    std::array<pollfd, 2> ends{{{client, POLLIN}, {server, POLLIN}}};
    while (poll(ends.data(), ends.size(), -1) > 0) {
      const bool is_request = ends[0].revents != 0;
      const int from = is_request ? client : server;
      std::string frame = receive(from, wire::length_bytes);
      if (frame.size() < wire::length_bytes) return;
      frame += receive(from, wire::load<std::int32_t>(frame.data()));
      if (is_request && wire::load<std::int32_t>(frame.data() + opcode_at) == add_watch) {
        ++refusals;
        if (is_silent_) return;
        wire::store(frame.data() + opcode_at, unknown);
      }
      send(is_request ? server : client, frame.data(), frame.size(), MSG_NOSIGNAL);
    }
  }

  std::uint16_t server_port_;
  bool is_silent_;
  int listener_ = socket(AF_INET, SOCK_STREAM, 0);
  std::jthread thread_;
};

using OldServers = ClientTest;

TEST_F(OldServers, AreFollowedWithOneShotWatches) {
  other.create("/app").check();
  for (const bool is_silent : {false, true}) {
    const OldServer old(proxy.port(), is_silent);
    const Client client("127.0.0.1:" + std::to_string(old.port) + root, {.use_extensions = false});
    const TreeCache cache(client, "/app");
    cache.wait(patience).check();
    EXPECT_EQ(cache.status().source, CacheSource::one_shot_watches);
    other.create("/app/child", "new").check();
    expect_soon(cache, {{"/app", ""}, {"/app/child", "new"}});
    while_cut_off(client, [&] { other.remove("/app/child").check(); });
    expect_soon(cache, {{"/app", ""}});
    EXPECT_EQ(old.refusals, is_silent ? 2 : 1);
  }
}

}  // namespace
}  // namespace rookery::test
