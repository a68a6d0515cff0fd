#pragma once

#include "simulation/ensemble.hpp"
#include "support/served.hpp"

namespace rookery::test {

/// The fixture of tests that script each fault and each request themselves. The oracle checks the members throughout.
/// The clients are WireClients, which send only what the test tells them to.
class Scripted : public ::testing::Test {
 protected:
  static constexpr Millis timeout{6'000};

  Scripted() { log::set_level(log::Level::error); }

  /// Starts a new ensemble and waits until it is settled. Member 1 is then the leader.
  void found(std::size_t voters, std::size_t observers = 0) {
    while (ensemble.nodes.size() < voters + observers) ensemble.add(roster_of(voters, observers), settings).boot();
    ASSERT_TRUE(settles());
    ASSERT_EQ(ensemble.leader(), &ensemble[1]);
  }

  ::testing::AssertionResult comes_true(const std::function<bool()>& condition, Duration limit = Millis(10'000)) {
    if (ensemble.run_until(condition, limit)) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << ensemble.describe();
  }
  ::testing::AssertionResult settles() {
    return comes_true([this] { return ensemble.is_settled(); });
  }
  ::testing::AssertionResult replaces_leader(MemberId old) {
    return comes_true([=, this] { return ensemble.leader() != nullptr && ensemble.leader()->id() != old; });
  }

  void dial(WireClient& who, MemberId member) {
    who.subject = operator_subject;
    who.dial(ensemble[member]);
    who.send_handshake(timeout);
  }
  bool connect(WireClient& who, MemberId member) {
    dial(who, member);
    ensemble.run_until([&] { return who.is_attached() || !who.is_open(); });
    return who.is_attached();
  }

  /// Runs until the reply comes, and takes it out of the inbox. If none comes, the error is connection_loss.
  Message reply_to(WireClient& who, std::int32_t xid) {
    const auto find = [&] { return std::ranges::find(who.inbox, xid, &Message::xid); };
    ensemble.run_until([&] { return find() != who.inbox.end() || !who.is_open(); });
    if (find() == who.inbox.end()) return {.error = Error::connection_loss};
    Message reply = *find();
    who.inbox.erase(find());
    return reply;
  }
  Message call(WireClient& who, const Request& request) { return reply_to(who, who.post(request)); }
  /// Sends the request through `client`, and expects it to succeed.
  Message must(const Request& request) {
    Message reply = call(client, request);
    EXPECT_EQ(reply.error, Error::ok);
    return reply;
  }

  /// Runs for `time`, while `who` pings after each third of its timeout, as a stock client does.
  void keep_alive(WireClient& who, Duration time) {
    for (; time > Duration(); time -= timeout / 3) {
      who.post(request::ping());
      ensemble.run_for(timeout / 3);
    }
  }

  /// Whether that member is running and has the node in its tree.
  bool holds(MemberId member, std::string_view path) {
    return ensemble[member].is_running() && ensemble[member].service().machine.tree().find(path) != nullptr;
  }

  member::Settings settings;
  Ensemble ensemble{1};
  WireClient client;
  WireClient other;
};

}  // namespace rookery::test
