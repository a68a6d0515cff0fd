#include <random>
#include <set>
#include <thread>

#include "fixture.hpp"

namespace rookery::test {
namespace {

using Connection = ClientTest;
using RookeryConnection = RookeryTest;

TEST_F(Connection, SkipsDeadServersAndLooksUpNames) {
  testing::Proxy refusing(server_address());
  refusing.refuse();
  testing::Proxy silent(server_address());
  silent.black_hole();
  const std::string named = "localhost:" + std::to_string(proxy.port());
  const Client client(refusing.address() + ", " + silent.address() + "," + named + root,
                      {.session_timeout = short_session});
  EXPECT_TRUE(client.create("/made-before-connecting"));
  EXPECT_EQ(client.status().server, named);
}

TEST_F(Connection, SaysWhyItCannotConnect) {
  proxy.refuse();
  const Client client(proxy.address());
  wait_until([&] { return !client.status().problem.empty(); });
  EXPECT_THAT(client.status().problem, HasSubstr(proxy.address()));
  EXPECT_EQ(client.wait_until_connected(Millis(1)).error, Error::operation_timeout);
  EXPECT_EQ(client.status().state, State::connecting);
}

TEST_F(Connection, AShortCutKeepsTheSessionAndRequestsWaitItOut) {
  const Client client = proxied();
  const SessionKey session = client.status().session;
  client.create("/e", "", CreateMode::ephemeral).check();
  while_cut_off(client, [&] { client.submit(op::Set("/e", "later"), journal.note<Stat>("set")); });
  EXPECT_THAT(journal.wait_for(1), ElementsAre("set Ok"));
  EXPECT_EQ(client.status().session, session);
  EXPECT_EQ(client.status().generation, 1U);
}

TEST_F(Connection, AnUnansweredWriteIsUnknownAndNeverSentAgain) {
  const Client client = proxied();
  proxy.black_hole(Direction::to_client);
  client.submit(op::Set("/", "once"), journal.note<Stat>("set"));
  client.submit(op::Get("/"), journal.note<Node>("get"));
  wait_until([&] { return other.get("/")->data == "once"; });
  while_cut_off(client, [] {});
  EXPECT_THAT(journal.wait_for(2), ElementsAre("set OutcomeUnknown", "get ConnectionLoss"));
  EXPECT_EQ(client.get("/")->stat.version, 1);
}

TEST_F(Connection, AnUnsentWriteIsWithdrawnByTimeoutOrCancellation) {
  const Client client = proxied();
  while_cut_off(client, [&] {
    EXPECT_EQ(client.with_timeout(Millis(20)).create("/late").error, Error::operation_timeout);
    client.submit(op::Create("/cancelled"), journal.note<Created>("create")).cancel();
    EXPECT_THAT(journal.wait_for(1), ElementsAre("create Cancelled"));
  });
  EXPECT_THAT(client.get_children("/")->names, ElementsAre());
}

TEST_F(Connection, ASentWriteThatIsGivenUpIsUnknownAndItsLateReplyHarmless) {
  const Client client = proxied();
  proxy.black_hole(Direction::to_client);
  const Ticket ticket = client.submit(op::Create("/a"), journal.note<Created>("create"));
  wait_until([&] { return other.exists("/a").value().has_value(); });
  ticket.cancel();
  EXPECT_THAT(journal.wait_for(1), ElementsAre("create OutcomeUnknown"));
  EXPECT_EQ(client.with_timeout(Millis(500)).set("/a", "x").error, Error::outcome_unknown);
  EXPECT_EQ(client.with_timeout(Millis(20)).get("/a").error, Error::operation_timeout);
  proxy.heal();
  EXPECT_EQ(client.get("/a")->data, "x");
  EXPECT_EQ(proxy.counts().accepted, 1U);
}

TEST_F(Connection, EveryOutcomeIsTrueThroughCutsExpiriesAndCancellations) {
  constexpr std::size_t count = 3'000;
  std::vector<Error> errors(count, Error::system_error);
  std::mt19937 random(1);
  {
    const Client client = proxied({.min_backoff = Millis(1), .max_backoff = Millis(5)});
    for (std::size_t number = 0; number < count; ++number) {
      const Client caller = random() % 20 == 0 ? client.with_timeout(Millis(1)) : client;
      const Ticket ticket = caller.submit(op::Create("/" + std::to_string(number)), [&, number](const auto& created) {
        EXPECT_EQ(std::exchange(errors[number], created.error), Error::system_error) << "completed twice";
        journal.add("");
      });
      const auto dice = random() % 400;
      if (dice < 20) ticket.cancel();
      if (dice >= 20 && dice < 30) client.sync();
      if (dice >= 30 && dice < 34) proxy.cut();
      if (dice == 34) proxy.expire_sessions();
    }
    journal.wait_for(count);
  }

  other.sync().check();
  const std::vector<std::string> names = other.get_children("/")->names;
  const std::set<std::string> made(names.begin(), names.end());
  for (std::size_t number = 0; number < count; ++number) {
    if (errors[number] == Error::outcome_unknown) continue;
    EXPECT_EQ(made.contains(std::to_string(number)), errors[number] == Error::ok) << number << " " << errors[number];
  }
  EXPECT_THAT(errors, ::testing::Contains(Error::ok));
}

TEST_F(Connection, ExpiryLeadsToANewGeneration) {
  const Client client = proxied({.credentials = {{"digest", "ann:one"}}});
  const Client pinned = client.in_session(1);
  const StatusFeed states = client.watch_status();
  const SessionId first = states.next(patience)->session.id;
  pinned.create("/e", "", CreateMode::ephemeral).check();

  EXPECT_EQ(proxy.expire_sessions(), 1U);
  EXPECT_FALSE(other.exists("/e").value());
  EXPECT_EQ(states.next(patience)->state, State::suspended);
  const Status expired = states.next(patience).value();
  EXPECT_EQ(expired.state, State::expired);
  EXPECT_EQ(expired.generation, 1U);
  EXPECT_EQ(states.next(patience)->state, State::connecting);
  const Status renewed = states.next(patience).value();
  EXPECT_EQ(renewed.state, State::connected);
  EXPECT_NE(renewed.session.id, first);

  EXPECT_EQ(pinned.create("/stale").error, Error::session_expired);
  EXPECT_EQ(client.get("/").generation, 2U);
  EXPECT_THAT(client.call(op::WhoAmI()).value(), ::testing::Contains(Identity{"digest", "ann"}));
}

TEST_F(Connection, WithoutRenewalExpiryCloses) {
  const Client client = direct({.renew_session = false});
  const StatusFeed states = client.watch_status();
  testing::expire_session(server_address(), client.status().session);
  wait_for(states, State::expired);
  EXPECT_EQ(states.next(patience)->state, State::closed);
  EXPECT_EQ(states.next(patience).error, Error::closed);
  EXPECT_EQ(client.get("/").error, Error::closed);
}

TEST_F(Connection, AnotherClientCanResumeTheSession) {
  SessionKey session;
  {
    const Client first = proxied();
    first.create("/e", "", CreateMode::ephemeral).check();
    session = first.status().session;
    proxy.refuse();
    EXPECT_EQ(first.close().error, Error::connection_loss);
  }
  const Client second = direct({.resume = session});
  EXPECT_THAT(second.call(op::GetEphemerals()).value(), ElementsAre("/e"));
}

// Events keep arriving, but the client must not take them as proof that the server receives its requests.
TEST_F(Connection, IsSuspendedBeforeTheSessionEndsWhenOnlyTheWayToTheServerIsCut) {
  const Client client = proxied({.session_timeout = short_session});
  const Watch chatter = client.make_watch();
  client.add_watch("/", WatchMode::persistent, chatter).check();
  client.create("/e", "", CreateMode::ephemeral).check();
  const StatusFeed states = client.watch_status();

  proxy.black_hole(Direction::to_server);
  wait_until([&] {
    other.set("/", "news").check();
    return !other.exists("/e").value();
  });
  EXPECT_NE(client.status().state, State::connected);
  EXPECT_GT(chatter.backlog(), 1U);
  EXPECT_THAT(wait_for(states, State::suspended).problem, HasSubstr("did not answer"));
  EXPECT_THAT(wait_for(states, State::expired).problem, HasSubstr("whole session timeout"));
  proxy.heal();
  EXPECT_EQ(wait_for(states, State::connected).generation, 2U);
}

TEST_F(Connection, ABlockedCallbackDoesNotStarveThePings) {
  const Client client = proxied({.session_timeout = short_session});
  client.post([&] { journal.wait_for(1); });
  // Each ping gets one reply, and six pings take longer than the session timeout.
  constexpr std::size_t ping_reply_bytes = 20;
  const auto received = client.traffic().bytes_received;
  wait_until([&] { return client.traffic().bytes_received >= received + 6 * ping_reply_bytes; });
  EXPECT_EQ(client.status().changes, 1U);
  EXPECT_TRUE(client.sync());
  journal.add("released");
}

TEST_F(Connection, ClosingFinishesEarlierRequestsAndRefusesLaterOnes) {
  const Client client = direct();
  const Watch watch = client.make_watch();
  client.submit(op::Create("/e", "", CreateMode::ephemeral), journal.note<Created>("before"));
  EXPECT_TRUE(client.close());
  client.submit(op::Create("/a"), journal.note<Created>("after"));
  EXPECT_THAT(journal.wait_for(2), ElementsAre("before Ok", "after Closed"));
  EXPECT_THAT(other.get_children("/")->names, ElementsAre());
  EXPECT_EQ(watch.next(patience).error, Error::closed);
  EXPECT_EQ(client.make_watch().next(patience).error, Error::closed);
}

TEST_F(Connection, ClosingGivesUpOnASilentServer) {
  const Client client = proxied({.close_timeout = Millis(20)});
  proxy.black_hole();
  EXPECT_EQ(client.close().error, Error::operation_timeout);
}

TEST_F(Connection, ClientsCanShareTheirThreads) {
  const Runtime runtime;
  std::vector<Client> clients;
  while (clients.size() < 20) clients.push_back(proxied({.runtime = runtime}));
  const auto note_thread = [&](const Outcome<Created>& created) {
    EXPECT_TRUE(created);
    journal.add(::testing::PrintToString(std::this_thread::get_id()));
  };
  for (const Client& client : clients)
    client.submit(op::Create("/", "", CreateMode::ephemeral_sequential), note_thread);
  const auto threads = journal.wait_for(clients.size());
  EXPECT_THAT(threads, ::testing::Each(threads.front()));
  clients.erase(clients.begin() + 1, clients.end());
  EXPECT_EQ(clients.front().get("/")->stat.num_children, 1);
}

TEST_F(Connection, TheProxyDelaysEachWay) {
  const Client client = proxied();
  proxy.delay(Millis(40));
  const auto start = std::chrono::steady_clock::now();
  EXPECT_TRUE(client.sync());
  EXPECT_GE(std::chrono::steady_clock::now() - start, Millis(80));
  EXPECT_EQ(proxy.counts().bytes_to_server, client.traffic().bytes_sent);
}

TEST_F(RookeryConnection, TheSessionOutlivesARestartOfTheServer) {
  other.create("/e", "kept", CreateMode::ephemeral).check();
  const StatusFeed states = other.watch_status();
  server->stop();
  wait_for(states, State::suspended);
  server->restart({{"maxSessionTimeout", "20000"}});
  EXPECT_EQ(wait_for(states, State::connected).session_timeout, Millis(20'000));
  EXPECT_EQ(other.in_session(1).get("/e")->data, "kept");
}

TEST(TestServer, NamesABadSetting) {
  EXPECT_THAT([] { testing::Server(testing::Settings{{"tickTime", "soon"}}); },
              ::testing::ThrowsMessage<std::runtime_error>(HasSubstr("tickTime")));
}

}  // namespace
}  // namespace rookery::test
