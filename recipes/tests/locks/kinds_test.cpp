// What each recipe adds to the mutex, and the barrier and the counter.

#include <limits>
#include <set>

#include "lock_fixture.hpp"
#include "rookery/recipes/barrier.hpp"
#include "rookery/recipes/counter.hpp"
#include "rookery/recipes/leader_election.hpp"

namespace rookery::test {
namespace {

using SharedMutexTest = LockTest;
using SemaphoreTest = LockTest;
using ElectionTest = LockTest;
using BarrierTest = LockTest;
using CounterTest = LockTest;

TEST_F(SharedMutexTest, ReadersShareAndDoNotOvertakeAWriter) {
  const SharedMutex mutex(other, "/lock");
  const Lock first = mutex.reader().acquire().value();
  const Lock second = mutex.reader().acquire(Millis(0)).value();
  Pending<Lock> writer = queue_up(mutex.writer());
  Pending<Lock> third = queue_up(mutex.reader());
  Pending<Lock> fourth = queue_up(mutex.reader());
  Pending<Lock> last_writer = queue_up(mutex.writer());

  second.release().check();
  EXPECT_FALSE(writer.has_ended(briefly));
  first.release().check();
  const Lock writing = writer.outcome().value();
  EXPECT_FALSE(third.has_ended(briefly));
  writing.release().check();
  {
    const Lock reading = third.outcome().value();
    EXPECT_GT(fourth.outcome()->token(), writing.token());
    EXPECT_FALSE(last_writer.has_ended(briefly));
  }
  EXPECT_TRUE(last_writer.outcome());
}

TEST_F(SemaphoreTest, AnyReleaseAdmitsTheFirstInLine) {
  EXPECT_THROW(Semaphore(other, "/pool", 0), std::invalid_argument);
  const Semaphore semaphore(other, "/pool", 2);
  const Lock first = semaphore.acquire().value();
  const Lock second = semaphore.acquire(Millis(0)).value();
  EXPECT_EQ(semaphore.acquire(Millis(0)).error, Error::operation_timeout);
  EXPECT_THAT(nodes("/pool/leases"), SizeIs(2));
  EXPECT_THAT(nodes("/pool/locks"), IsEmpty());

  Pending<Lock> third = queue_up(semaphore, "/pool/locks");
  Pending<Lock> fourth = queue_up(semaphore, "/pool/locks");
  second.release().check();
  const Lock lease = third.outcome().value();
  EXPECT_GT(lease.token(), second.token());
  wait_for_nodes(3, "/pool/leases");
  EXPECT_FALSE(fourth.has_ended(briefly));
  fourth.ticket.cancel();
  EXPECT_EQ(fourth.outcome().error, Error::cancelled);
  wait_for_nodes(2, "/pool/leases");
  wait_for_nodes(0, "/pool/locks");
}

TEST_F(ElectionTest, AnObserverFollowsTheLeaders) {
  const LeaderElection observer(direct(), "/lock");
  const auto observe = [&](Zxid after) {
    Pending<Leader> pending;
    observer.submit_wait_for_leader(after, pending.callback());
    EXPECT_FALSE(pending.has_ended(briefly));
    return pending;
  };
  EXPECT_EQ(observer.wait_for_leader({}, Millis(0)).error, Error::operation_timeout);

  Pending<Leader> seen = observe({});
  const Lock ann = LeaderElection(other, "/lock", "ann").acquire().value();
  EXPECT_EQ(seen.outcome()->id, "ann");

  seen = observe(ann.token());
  const Client client = proxied();
  Pending<Lock> candidate = queue_up(LeaderElection(client, "/lock", "bob"));
  EXPECT_EQ(observer.wait_for_leader()->token, ann.token());
  ann.release().check();
  const Lock bob = candidate.outcome().value();
  EXPECT_EQ(seen.outcome()->token, bob.token());

  proxy.expire_sessions();
  seen = observe(bob.token());
  const Lock cy = LeaderElection(other, "/lock", "cy").acquire().value();
  EXPECT_EQ(seen.outcome()->id, "cy");
}

TEST_F(BarrierTest, HoldsWaitersUntilItIsLowered) {
  const Barrier barrier(other, "/a/barrier");
  EXPECT_TRUE(barrier.wait());
  EXPECT_TRUE(barrier.lower());
  EXPECT_TRUE(Barrier(direct(), "/a/barrier").raise());
  EXPECT_TRUE(barrier.raise());
  EXPECT_EQ(barrier.wait(briefly).error, Error::operation_timeout);
  barrier.submit_wait(journal.note<Done>("wait"));
  other.set("/a/barrier", "a change is no lowering").check();
  barrier.submit_wait(journal.note<Done>("wait")).cancel();
  EXPECT_THAT(journal.wait_for(1), ElementsAre("wait Cancelled"));
  EXPECT_TRUE(barrier.lower());
  EXPECT_EQ(journal.wait_for(2).back(), "wait Ok");
}

TEST_F(BarrierTest, AWaiterPassesThoughItWasRaisedAgainWhileItsSessionWasLost) {
  const Barrier barrier(other, "/barrier");
  barrier.raise().check();
  const Client client = proxied({.session_timeout = patience});
  Barrier(client, "/barrier").submit_wait(journal.note<Done>("wait"));
  wait_until([&] { return client.call(op::IsWatched("/barrier")).value(); });
  while_cut_off(client, [&] {
    proxy.expire_sessions();
    barrier.lower().check();
    barrier.raise().check();
  });
  EXPECT_THAT(journal.wait_for(1), ElementsAre("wait Ok"));
}

TEST_F(CounterTest, CountsComparesAndRefuses) {
  const Counter counter(other, "/a/counter");
  EXPECT_EQ(counter.get().value(), 0);
  EXPECT_EQ(counter.add(258).value(), 258);
  EXPECT_EQ(other.get("/a/counter")->data, std::string("\0\0\0\0\0\0\1\2", 8));
  const auto refused = counter.compare_and_set(1, 2);
  EXPECT_EQ(refused.error, Error::bad_version);
  EXPECT_EQ(refused.payload, 258);
  EXPECT_EQ(counter.compare_and_set(258, -1).value(), -1);
  EXPECT_EQ(counter.add(std::numeric_limits<Counter::Value>::min()).error, Error::bad_arguments);
  EXPECT_EQ(counter.get().value(), -1);
  EXPECT_THAT(nodes("/a/counter"), IsEmpty());

  other.set("/a/counter", "12").check();
  EXPECT_EQ(counter.add(1).error, Error::bad_data);
  EXPECT_EQ(other.get("/a/counter")->data, "12");
}

TEST_F(CounterTest, EachAdditionCountsOnceThroughRacesAndCuts) {
  constexpr int additions = 100;
  const Client client = proxied({.session_timeout = patience, .max_backoff = Millis(20)});
  std::vector<Pending<Counter::Value>> pending(additions);
  for (int i = 0; i < additions; ++i) Counter(i % 4 == 0 ? other : client, "/n").submit_add(1, pending[i].callback());
  for (int cuts = 0; cuts < 20; ++cuts) {
    for (int round_trips = 0; round_trips <= cuts % 5; ++round_trips) client.exists("/");
    proxy.cut();
  }
  std::set<Counter::Value> values;
  for (auto& addition : pending) values.insert(addition.outcome().value());
  EXPECT_THAT(values, SizeIs(additions));
  EXPECT_EQ(Counter(other, "/n").get().value(), additions);
  wait_for_nodes(0, "/n");
}

TEST_F(CounterTest, ALostReplyIsLookedUpWhileTheSessionLasts) {
  const Counter counter(other, "/n");
  counter.add(0).check();
  for (const bool expires : {false, true}) {
    const Client client = proxied({.session_timeout = patience});
    const Counter::Value before = counter.get().value();
    Pending<Counter::Value> addition;
    proxy.delay(Millis(200), Direction::to_client);
    Counter(client, "/n").submit_add(1, addition.callback());
    wait_until([&] { return counter.get().value() > before; });
    proxy.refuse();
    counter.add(10).check();
    if (expires) proxy.expire_sessions();
    proxy.heal();

    const auto outcome = addition.outcome();
    // On a slow machine the reply may pass before the cut.
    EXPECT_THAT(outcome.error, ::testing::AnyOf(Error::ok, expires ? Error::outcome_unknown : Error::ok));
    EXPECT_EQ(outcome.payload, outcome ? before + 1 : 0);
    EXPECT_EQ(counter.get().value(), before + 11);
    wait_for_nodes(0, "/n");
  }
}

}  // namespace
}  // namespace rookery::test
