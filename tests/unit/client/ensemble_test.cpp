#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <fstream>
#include <future>

#include "rookery/client.hpp"
#include "rookery/members.hpp"
#include "rookery/testing.hpp"

namespace rookery {
namespace {

using namespace std::chrono_literals;

Change next_change(Stream& stream) {
  while (true) {
    const auto batch = stream.next(30s).value();
    if (!batch.changes.empty()) return batch.changes.front();
  }
}

void log_in_as_super_user(const Client& client, const testing::Server& server) {
  std::string token;
  std::ifstream(server.data_dir() / "admin.token") >> token;
  client.add_auth("token", token).check();
}

bool has_socket_on(std::uint16_t port) {
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    sockaddr_in own{};
    socklen_t size = sizeof own;
    getsockname(std::stoi(entry.path().filename()), reinterpret_cast<sockaddr*>(&own), &size);
    if (own.sin_family == AF_INET && ntohs(own.sin_port) == port) return true;
  }
  return false;
}

TEST(Ensemble, ServersForTestsLeaveTheUsualHttpPortFree) {
  const testing::Ensemble ensemble;
  testing::Server single;
  single.restart();
  EXPECT_TRUE(has_socket_on(single.port()));
  EXPECT_FALSE(has_socket_on(8080));
}

TEST(Ensemble, AHandOverWhoseReplyIsLostHasAnUnknownOutcome) {
  testing::Ensemble ensemble;
  const testing::Server& leader = ensemble.member(ensemble.wait_for_leader());
  testing::Proxy proxy(leader.address());
  const Client client(proxy.address(), {.session_timeout = 60s});
  log_in_as_super_user(client, leader);

  proxy.black_hole(testing::Direction::to_client);
  auto asked = std::async(std::launch::async, [&] { return client.call(op::HandOver()).error; });
  while (proxy.counts().bytes_held == 0 && asked.wait_for(1ms) != std::future_status::ready) {
  }
  proxy.refuse();
  EXPECT_EQ(asked.get(), Error::outcome_unknown);
}

TEST(Ensemble, ASessionAndItsStreamMoveWhenTheirMemberCrashes) {
  testing::Ensemble ensemble;
  const Client reader(ensemble.address(), {.session_timeout = 30s});
  reader.create("/mine", "", CreateMode::ephemeral).check();
  Stream stream = reader.open_stream("/").value();
  const Status before = reader.status();

  int own = 1;
  while (ensemble.member(own).address() != before.server) ++own;
  const Client writer(ensemble.member(own % 3 + 1).address());
  writer.sync().check();
  ensemble.member(own).crash();
  writer.create("/after").check();

  EXPECT_EQ(next_change(stream).path, "/after");
  EXPECT_EQ(reader.status().session, before.session);
  EXPECT_NE(reader.status().server, before.server);
  EXPECT_TRUE(writer.exists("/mine").value().has_value());
}

TEST(Ensemble, AnotherMemberLeadsAndTheOldLeaderComesBack) {
  testing::Ensemble ensemble;
  const int first = ensemble.wait_for_leader();
  testing::Server& follower = ensemble.member(first % 3 + 1);
  const Client client(follower.address());
  EXPECT_EQ(client.call(op::ListMembers()).error, Error::no_auth);
  log_in_as_super_user(client, follower);
  EXPECT_EQ(client.call(op::ListMembers())->leader, first);

  ensemble.member(first).crash();
  client.create("/later").check();
  EXPECT_NE(ensemble.wait_for_leader(), first);
  ensemble.member(first).restart();
  EXPECT_TRUE(Client(ensemble.member(first).address()).exists("/later").value().has_value());
}

}  // namespace
}  // namespace rookery
