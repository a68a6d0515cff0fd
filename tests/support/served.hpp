#pragma once

#include <gmock/gmock.h>

#include <cstdlib>

#include "support/wire_client.hpp"

namespace rookery {

inline void PrintTo(Error error, std::ostream* out) { *out << name_of(error); }
inline void PrintTo(Zxid zxid, std::ostream* out) { *out << to_int(zxid); }

}  // namespace rookery

namespace rookery::test {

/// How many seeds a property test tries: `usual`, or for a longer search the number in ROOKERY_SEEDS.
inline std::uint64_t seeds(std::uint64_t usual) {
  const char* given = std::getenv("ROOKERY_SEEDS");
  return given != nullptr ? std::stoull(given) : usual;
}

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
