#pragma once

#include <gmock/gmock.h>

#include "support/seeds.hpp"
#include "support/wire_client.hpp"

namespace rookery {

inline void PrintTo(Error error, std::ostream* out) { *out << name_of(error); }
inline void PrintTo(Zxid zxid, std::ostream* out) { *out << to_int(zxid); }

}  // namespace rookery

namespace rookery::test {

/// A member in memory with two clients. A test that wants other settings changes `host.settings` and calls `restart`.
class Served : public ::testing::Test {
 protected:
  Served() { restart(); }

  void restart() {
    host.restart();
    EXPECT_TRUE(client.connect(host));
    EXPECT_TRUE(other.connect(host));
  }

  /// Sends a request that must succeed.
  Message must(const Request& request) {
    Message reply = other.call(request);
    EXPECT_EQ(reply.error, Error::ok);
    return reply;
  }

  const state::Tree& tree() { return host.service().machine.tree(); }

  FakeClock clock;
  MemoryHost host{clock, {}, 1};
  WireClient client;
  WireClient other;
};

}  // namespace rookery::test
