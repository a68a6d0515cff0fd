#include "fixture.hpp"

#include <cstdlib>
#include <thread>

#include "zookeeper.hpp"

namespace rookery {

std::ostream& operator<<(std::ostream& out, Error error) { return out << name_of(error); }
std::ostream& operator<<(std::ostream& out, State state) { return out << name_of(state); }
std::ostream& operator<<(std::ostream& out, const Event& event) {
  return out << "event " << static_cast<int>(event.type) << " on " << event.path;
}

namespace test {
namespace {

const char* const zookeeper_script = std::getenv("ROOKERY_TEST_ZOOKEEPER");

Client connect(const std::string& connect_string, Options options) {
  Client client(connect_string, std::move(options));
  client.wait_until_connected(patience).check();
  return client;
}

}  // namespace

void wait_until(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("the condition never held");
    std::this_thread::sleep_for(Millis(2));
  }
}

Status wait_for(const StatusFeed& feed, State state) {
  while (true) {
    Status status = feed.next(patience).value();
    if (status.state == state) return status;
  }
}

void Journal::add(std::string line) {
  const std::lock_guard lock(mutex_);
  lines_.push_back(std::move(line));
  grown_.notify_all();
}

std::vector<std::string> Journal::wait_for(std::size_t count) {
  std::unique_lock lock(mutex_);
  if (grown_.wait_for(lock, patience, [&] { return lines_.size() >= count; })) return lines_;
  throw std::runtime_error("the journal has only " + ::testing::PrintToString(lines_));
}

ClientTest::ClientTest()
    : server(is_zookeeper() ? std::optional<testing::Server>() : std::optional<testing::Server>(std::in_place)),
      root(connect(server_address(), {}).create("/test", "", CreateMode::persistent_sequential)->path),
      proxy(server_address()),
      other(direct({.session_timeout = patience})) {}

bool ClientTest::is_zookeeper() { return zookeeper_script != nullptr; }

std::string ClientTest::server_address() const {
  if (server) return server->address();
  static const ZooKeeper zookeeper(zookeeper_script);
  return zookeeper.address();
}

Client ClientTest::direct(Options options) const { return connect(server_address() + root, std::move(options)); }

Client ClientTest::proxied(Options options) const { return connect(proxy.address() + root, std::move(options)); }

void ClientTest::while_cut_off(const Client& client, const std::function<void()>& meanwhile) {
  const StatusFeed states = client.watch_status();
  proxy.refuse();
  wait_for(states, State::suspended);
  meanwhile();
  proxy.heal();
  wait_for(states, State::connected);
}

}  // namespace test
}  // namespace rookery
