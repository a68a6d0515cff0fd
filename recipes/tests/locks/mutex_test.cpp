// The queue that all locks share, seen through Mutex, while the network works.

#include <deque>
#include <thread>

#include "lock_fixture.hpp"

namespace rookery::test {
namespace {

using MutexTest = LockTest;

TEST_F(MutexTest, GrantsInOrderWithRisingTokens) {
  Lock lock = Mutex(other, "/lock", "first").acquire().value();
  EXPECT_THAT(lock.path(), ::testing::MatchesRegex("/lock/_c_[0-9a-f-]{36}-lock-0000000000"));
  EXPECT_EQ(other.get(lock.path())->data, "first");

  const Client with = direct();
  const Client without = direct({.use_extensions = false});
  std::deque<Pending<Lock>> waiters;
  for (int i = 0; i < 6; ++i) waiters.push_back(queue_up(Mutex(i % 2 == 0 ? with : without, "/lock")));
  for (; !waiters.empty(); waiters.pop_front()) {
    for (const auto& waiter : waiters) EXPECT_FALSE(waiter.has_ended());
    const Zxid before = lock.token();
    EXPECT_TRUE(lock.release());
    EXPECT_EQ(lock.state(), LockState::released);
    lock = waiters.front().outcome().value();
    EXPECT_EQ(lock.state(), LockState::held);
    EXPECT_GT(lock.token(), before);
    EXPECT_EQ(lock.token(), other.get(lock.path())->stat.czxid);
  }
}

TEST_F(MutexTest, AReleaseWakesOneOf800AndCostsFewRequests) {
  const Client client = direct({.session_timeout = patience, .close_timeout = patience});
  const bool has_extension = client.status().features.predecessor;
  const Lock lock = Mutex(other, "/lock").acquire().value();
  const std::uint64_t at_first = client.traffic().requests;
  std::deque<Pending<Lock>> waiters;
  for (int i = 0; i < 800; ++i) waiters.push_back(ask(Mutex(client, "/lock")));
  wait_until([&] { return client.traffic().requests - at_first == 800 * (has_extension ? 2 : 3); });
  client.sync().check();

  const Traffic before = client.traffic();
  lock.release().check();
  const Lock next = waiters.front().outcome().value();
  client.sync().check();
  const Traffic after = client.traffic();
  EXPECT_EQ(after.events - before.events, 1);
  EXPECT_EQ(after.requests - before.requests, 2);  // One is the sync.
  EXPECT_TRUE(!has_extension || after.bytes_received - before.bytes_received < 300);
  client.close().check();
}

TEST_F(MutexTest, AWaiterLooksAgainWhenItsPredecessorOnlyGaveUp) {
  const Mutex mutex(other, "/lock");
  const Lock lock = mutex.acquire().value();
  Pending<Lock> second = queue_up(mutex);
  Pending<Lock> third = queue_up(mutex);
  second.ticket.cancel();
  EXPECT_EQ(second.outcome().error, Error::cancelled);
  wait_for_nodes(2);
  EXPECT_FALSE(third.has_ended(briefly));
  lock.release().check();
  EXPECT_TRUE(third.outcome());
}

TEST_F(MutexTest, ATimeoutLeavesNoNode) {
  const Mutex mutex(other, "/lock");
  const Lock lock = mutex.acquire(Millis(0)).value();
  EXPECT_EQ(mutex.acquire(Millis(0)).error, Error::operation_timeout);
  EXPECT_THAT(nodes(), SizeIs(1));
  EXPECT_EQ(mutex.acquire(briefly).error, Error::operation_timeout);
  wait_for_nodes(1);
  EXPECT_TRUE(other.exists(lock.path()).value());
}

TEST_F(MutexTest, ACancellationThatRacesWithTheGrantGivesTheLockOrNothing) {
  const Mutex mutex(direct(), "/lock");
  for (int round = 0; round < 200; ++round) {
    Lock lock = mutex.acquire(patience).value();
    Pending<Lock> waiter = ask(mutex);
    lock = {};
    std::this_thread::sleep_for(std::chrono::microseconds(round * 5));
    waiter.ticket.cancel();
    const Outcome<Lock> outcome = waiter.outcome();
    ASSERT_THAT(outcome.error, ::testing::AnyOf(Error::ok, Error::cancelled));
    ASSERT_EQ(outcome.payload.is_held(), outcome.error == Error::ok);
  }
  wait_for_nodes(0);
}

TEST_F(MutexTest, TheHandleMovesAndReleasesWhenItGoes) {
  Lock moved;
  EXPECT_EQ(moved.wait_for_change().value(), LockState::released);
  EXPECT_TRUE(moved.release());
  {
    Lock lock = Mutex(other, "/lock").acquire().value();
    moved = std::move(lock);
  }
  EXPECT_TRUE(moved.is_held());
  EXPECT_THAT(nodes(), SizeIs(1));
  std::thread([lock = std::move(moved)] {}).join();
  EXPECT_THAT(nodes(), IsEmpty());
}

TEST_F(MutexTest, NeitherAHolderNorAWaiterKeepsItsClientOpen) {
  std::optional<Client> client = direct({.session_timeout = patience});
  const Lock lock = Mutex(*client, "/lock").acquire().value();
  Pending<Lock> waiter = queue_up(Mutex(*client, "/lock"));
  client.reset();
  EXPECT_EQ(waiter.outcome().error, Error::closed);
  EXPECT_EQ(lock.state(), LockState::lost);
  EXPECT_THAT(nodes(), IsEmpty());
  EXPECT_EQ(lock.release().error, Error::closed);
}

TEST_F(MutexTest, ACallbackMayBlockOnIt) {
  const Mutex mutex(other, "/lock");
  const Lock lock = mutex.acquire().value();
  other.post([&] { journal.note<Lock>("acquire")(mutex.acquire()); });
  wait_for_nodes(2);
  lock.release().check();
  EXPECT_THAT(journal.wait_for(1), ElementsAre("acquire Ok"));
}

TEST_F(MutexTest, AHolderThatListensHearsOfItsReleaseAndOfItsNodesDeletion) {
  const Mutex mutex(direct(), "/lock");
  for (const LockState expected : {LockState::released, LockState::lost}) {
    const Lock lock = mutex.acquire().value();
    EXPECT_TRUE(other.multi({lock.check()}));
    Pending<LockState> change;
    lock.submit_wait_for_change(LockState::held, change.callback());
    EXPECT_EQ(lock.wait_for_change(LockState::held, briefly).error, Error::operation_timeout);
    (expected == LockState::lost ? other.remove(lock.path()) : lock.release()).check();
    EXPECT_EQ(change.outcome().value(), expected);
    EXPECT_EQ(other.multi({lock.check()}).error, Error::no_node);
    EXPECT_EQ(lock.release().error, expected == LockState::lost ? Error::no_node : Error::ok);
    EXPECT_EQ(lock.wait_for_change(expected).value(), expected);
  }
}

TEST_F(MutexTest, AWaiterWhoseNodeWasDeletedIsNotGranted) {
  const Lock lock = Mutex(other, "/lock").acquire().value();
  Pending<Lock> waiter = queue_up(Mutex(other, "/lock"));
  for (const std::string& name : nodes()) {
    if (!lock.path().ends_with(name)) other.remove("/lock/" + name).check();
  }
  lock.release().check();
  EXPECT_EQ(waiter.outcome().error, Error::no_node);
}

TEST_F(MutexTest, OtherChildrenDoNotCount) {
  const Lock nested = Mutex(other, "/lock/0000000000").acquire().value();
  other.create("/lock/lock-notes").check();
  EXPECT_TRUE(Mutex(other, "/lock").acquire(Millis(0)));
  EXPECT_TRUE(Mutex(other, "/").acquire(Millis(0)));
}

TEST_F(MutexTest, DirectoriesMayVanishBetweenAnyTwoSteps) {
  const std::jthread reaper([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      for (const char* directory : {"/a/b/c", "/a/b", "/a"}) other.remove(directory);
    }
  });
  const Mutex mutex(direct(), "/a/b/c");
  Zxid last{};
  for (int round = 0; round < 40; ++round) {
    const Lock lock = mutex.acquire(patience).value();
    EXPECT_GT(lock.token(), std::exchange(last, lock.token()));
    lock.release().check();
  }
}

TEST_F(MutexTest, DirectoriesAreContainers) {
  if (!server) GTEST_SKIP() << "ZooKeeper looks for empty containers once a minute";
  server->restart({{"znode.container.checkIntervalMs", "10"}});
  Mutex(other, "/a/b").acquire().check();
  wait_for_nodes(0, "/");
}

TEST_F(MutexTest, BadPathsAreRefused) {
  for (const char* path : {"", "lock", "/lock/", "/a//b"}) EXPECT_THROW(Mutex(other, path), std::invalid_argument);
  EXPECT_EQ(Mutex(Client(server_address() + root + "/missing"), "/a/b").acquire().error, Error::no_node);
  other.create("/ephemeral", "", CreateMode::ephemeral).check();
  EXPECT_EQ(Mutex(other, "/ephemeral/lock").acquire().error, Error::no_children_for_ephemerals);
}

TEST_F(MutexTest, TheAclGuardsDirectoriesAndNodes) {
  const Acl creator_only{{permission::all, {"auth", ""}}};
  const Client ann = direct({.credentials = {{"digest", "ann:secret"}}});
  const Lock lock = Mutex(ann, "/private/lock", "", creator_only).acquire().value();
  EXPECT_EQ(Mutex(other, "/private/lock").acquire().error, Error::no_auth);
  EXPECT_EQ(Mutex(other, "/private/another").acquire().error, Error::no_auth);

  // A predecessor that cannot be watched is an error, not a wait without end.
  other.create("/lock").check();
  const Lock hidden = Mutex(ann, "/lock", "", creator_only).acquire().value();
  EXPECT_EQ(Mutex(other, "/lock").acquire().error, Error::no_auth);
  EXPECT_THAT(nodes(), SizeIs(1));
}

TEST_F(MutexTest, AFullClientQueueOnlyDelaysIt) {
  const Mutex mutex(direct({.max_pending_requests = 2}), "/lock");
  for (int i = 0; i < 8; ++i) mutex.submit_acquire(journal.note<Lock>("acquire"));
  EXPECT_THAT(journal.wait_for(8), ::testing::Each("acquire Ok"));
  wait_for_nodes(0);
}

}  // namespace
}  // namespace rookery::test
