#pragma once

#include <gmock/gmock.h>

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "rookery/client.hpp"
#include "rookery/testing.hpp"

namespace rookery {

std::ostream& operator<<(std::ostream& out, Error error);
std::ostream& operator<<(std::ostream& out, State state);
std::ostream& operator<<(std::ostream& out, const Event& event);

namespace test {

using testing::Direction;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;

/// How long to wait for what must happen. Only a failing test waits that long.
inline constexpr Millis patience{30'000};

/// A timeout that is short enough for a test to wait for, and long enough to keep a session alive on a loaded machine.
inline constexpr Millis short_session{2'400};

/// Waits until `condition` is true, and throws if that takes too long.
void wait_until(const std::function<bool()>& condition);

/// Reads the feed until it reports this state, and throws if that takes too long.
Status wait_for(const StatusFeed& feed, State state);

/// Collects lines from any thread, in the order of their arrival.
class Journal {
 public:
  void add(std::string line);
  /// Waits until there are `count` lines, and returns all of them. Throws if that takes too long.
  std::vector<std::string> wait_for(std::size_t count);

  /// A callback that adds "LABEL Error".
  template <class T>
  Callback<T> note(const std::string& label) {
    return [this, label](const Outcome<T>& outcome) { add(label + " " + std::string(name_of(outcome.error))); };
  }

 private:
  std::mutex mutex_;
  std::condition_variable grown_;
  std::vector<std::string> lines_;
};

/// A test against Rookery or, if ROOKERY_TEST_ZOOKEEPER names tools/zookeeper/server, against one ZooKeeper for the
/// whole run. Its clients have a chroot of their own.
class ClientTest : public ::testing::Test {
 protected:
  ClientTest();

  static bool is_zookeeper();
  std::string server_address() const;

  /// A connected client.
  Client direct(Options options = {}) const;
  /// A client whose connections go through `proxy`.
  Client proxied(Options options = {}) const;

  /// Cuts the proxied `client` off while `meanwhile` runs, and returns when it has reconnected.
  void while_cut_off(const Client& client, const std::function<void()>& meanwhile);

  std::optional<testing::Server> server;  ///< Empty when the tests run against ZooKeeper.
  std::string root;
  testing::Proxy proxy;
  Journal journal;
  Client other;  ///< Bypasses the proxy. Tests use it for other clients' changes.
};

/// A test of what only Rookery does.
class RookeryTest : public ClientTest {
 protected:
  void SetUp() override {
    if (is_zookeeper()) GTEST_SKIP();
  }
};

}  // namespace test
}  // namespace rookery
