#include <gtest/gtest.h>

#include <fstream>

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
  std::string token;
  std::ifstream(follower.data_dir() / "admin.token") >> token;
  client.add_auth("token", token).check();
  EXPECT_EQ(client.call(op::ListMembers())->leader, first);

  ensemble.member(first).crash();
  client.create("/later").check();
  EXPECT_NE(ensemble.wait_for_leader(), first);
  ensemble.member(first).restart();
  EXPECT_TRUE(Client(ensemble.member(first).address()).exists("/later").value().has_value());
}

}  // namespace
}  // namespace rookery
