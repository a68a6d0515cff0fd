// Locks across lost replies, cuts and expiries.

#include "lock_fixture.hpp"

namespace rookery::test {
namespace {

class LockFaults : public LockTest {
 protected:
  LockFaults() { other.create("/lock").check(); }

  /// Starts to acquire through the proxy, and returns when the node exists but the reply has not arrived.
  Pending<Lock> ask_unanswered(const Client& asking) {
    proxy.black_hole(Direction::to_client);
    return queue_up(Mutex(asking, "/lock"));
  }

  Client lasting() const { return proxied({.session_timeout = patience}); }
};

TEST_F(LockFaults, ANodeWhoseReplyWasLostIsFoundAgain) {
  const Client client = lasting();
  Pending<Lock> waiter = ask_unanswered(client);
  const std::string path = "/lock/" + nodes().at(0);
  lose_what_is_held();
  const Lock lock = waiter.outcome().value();
  EXPECT_EQ(lock.path(), path);
  EXPECT_EQ(lock.token(), other.get(path)->stat.czxid);
  EXPECT_THAT(nodes(), SizeIs(1));
}

TEST_F(LockFaults, ARequestThatWasLostIsSentAgain) {
  const Client client = lasting();
  proxy.black_hole(Direction::to_server);
  Pending<Lock> waiter = ask(Mutex(client, "/lock"));
  wait_until([&] { return proxy.counts().bytes_held > 0; });
  lose_what_is_held();
  const Lock lock = waiter.outcome().value();
  EXPECT_THAT(nodes(), SizeIs(1));
}

TEST_F(LockFaults, ACancellationEndsAtOnceAndTheUnansweredNodeGoesLater) {
  const Client client = lasting();
  Pending<Lock> waiter = ask_unanswered(client);
  waiter.ticket.cancel();
  EXPECT_EQ(waiter.outcome().error, Error::cancelled);
  lose_what_is_held();
  wait_for_nodes(0);
  EXPECT_EQ(client.status().generation, 1);
}

TEST_F(LockFaults, TimeoutsHoldWhileCutOffAndTheNodesGoLater) {
  const Client client = lasting();
  const Lock lock = Mutex(client, "/lock").acquire().value();
  Pending<Lock> waiter = queue_up(Mutex(client, "/lock"));
  while_cut_off(client, [&] {
    waiter.ticket.cancel();
    EXPECT_EQ(waiter.outcome().error, Error::cancelled);
    EXPECT_EQ(Mutex(client, "/lock").acquire(briefly).error, Error::operation_timeout);
    EXPECT_EQ(lock.release(briefly).error, Error::operation_timeout);
    EXPECT_EQ(lock.state(), LockState::released);
    EXPECT_THAT(nodes(), SizeIs(2));
  });
  wait_for_nodes(0);
  EXPECT_EQ(client.status().generation, 1);
}

TEST_F(LockFaults, AReleaseWhoseReplyWasLostSucceeds) {
  const Client client = lasting();
  const Lock lock = Mutex(client, "/lock").acquire().value();
  proxy.black_hole(Direction::to_client);
  lock.submit_release(journal.note<Done>("release"));
  wait_for_nodes(0);
  lose_what_is_held();
  EXPECT_THAT(journal.wait_for(1), ElementsAre("release Ok"));
}

TEST_F(LockFaults, AShortCutKeepsTheLockAndThePlaceInLine) {
  const Client client = lasting();
  const Lock kept = Mutex(client, "/kept").acquire().value();
  const Lock lock = Mutex(other, "/lock").acquire().value();
  Pending<Lock> waiter = queue_up(Mutex(client, "/lock"));
  Pending<Lock> behind = queue_up(Mutex(other, "/lock"));
  while_cut_off(client, [&] {
    EXPECT_EQ(kept.wait_for_change().value(), LockState::may_be_lost);
    lock.release().check();
  });
  EXPECT_EQ(kept.wait_for_change(LockState::may_be_lost, patience).value(), LockState::held);
  const Lock next = waiter.outcome().value();
  EXPECT_FALSE(behind.has_ended());
}

TEST_F(LockFaults, AWaiterQueuesAgainAfterAnExpiryUnlessItIsTiedToItsSession) {
  const Client client = lasting();
  const Lock lock = Mutex(other, "/lock").acquire().value();
  Pending<Lock> tied = queue_up(Mutex(client.in_session(1), "/lock"));
  Pending<Lock> waiter = queue_up(Mutex(client, "/lock"));
  proxy.expire_sessions();
  EXPECT_EQ(tied.outcome().error, Error::session_expired);
  lock.release().check();
  const Outcome<Lock> granted = waiter.outcome();
  EXPECT_TRUE(granted->is_held());
  EXPECT_EQ(granted.generation, 2);
  EXPECT_THAT(nodes(), SizeIs(1));
}

TEST_F(LockFaults, ACutOffHolderIsToldBeforeAnyoneElseAcquires) {
  for (const Direction direction : {Direction::both, Direction::to_server}) {
    const Client client = proxied({.session_timeout = short_session});
    const Lock lock = Mutex(client, "/lock").acquire().value();
    Pending<LockState> told;
    lock.submit_wait_for_change(LockState::held, told.callback(), run_inline);
    Pending<Lock> rival = queue_up(Mutex(other, "/lock"));
    proxy.black_hole(direction);

    const Lock next = rival.outcome().value();
    EXPECT_FALSE(lock.is_held());
    EXPECT_TRUE(told.has_ended());
    EXPECT_EQ(told.outcome().value(), LockState::may_be_lost);
    EXPECT_EQ(lock.wait_for_change(LockState::may_be_lost, patience).value(), LockState::lost);
    EXPECT_GT(next.token(), lock.token());

    lose_what_is_held();
    client.wait_until_connected(patience).check();
    EXPECT_EQ(lock.release().error, Error::session_expired);
    EXPECT_EQ(lock.state(), LockState::lost);
    next.release().check();
  }
}

TEST_F(LockFaults, ANewSessionDoesNotTakeTheOldOnesNodeForItsOwn) {
  const Client client = proxied({.session_timeout = short_session});
  const Status old = client.status();
  Pending<Lock> waiter = ask_unanswered(client);
  const std::string old_node = "/lock/" + nodes().at(0);

  // The client considers its session expired, while the server still keeps it alive.
  proxy.refuse();
  const Client keeper = direct({.session_timeout = patience, .resume = old.session});
  wait_until([&] { return client.status().generation > old.generation; });
  proxy.heal();
  wait_for_nodes(2);
  EXPECT_FALSE(waiter.has_ended(briefly));

  keeper.close().check();
  const Lock lock = waiter.outcome().value();
  EXPECT_NE(lock.path(), old_node);
  EXPECT_EQ(other.get(lock.path())->stat.ephemeral_owner, client.status().session.id);
}

}  // namespace
}  // namespace rookery::test
