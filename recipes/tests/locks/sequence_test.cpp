// A lock's directory whose sequence numbers pass 2^31 - 1.

#include <deque>

#include "lock_fixture.hpp"
#include "member/state/state.pb.h"
#include "server/store/store.hpp"
#include "unit/client/zookeeper.hpp"

namespace rookery::test {
namespace {

using Sequence = LockTest;

constexpr std::int64_t last_on_zookeeper = 2'147'483'647;

/// In the checkpoint of a stopped server, sets the next number of the node called "lock". False if it has none.
bool wear_out(const std::filesystem::path& data_dir, std::int64_t next) {
  store::Store store({data_dir, data_dir});
  Checkpoint changes;
  store.load_checkpoint([&](Table table, std::uint64_t id, std::string_view value) {
    state::pb::NodeRecord node;
    if (table != Table::nodes || !node.ParseFromString(std::string(value)) || node.name() != "lock") return;
    node.mutable_family()->set_created(next);
    const std::string record = node.SerializeAsString();
    std::ranges::copy(record, changes.records.put(table, id, record.size()));
  });
  if (changes.records.records().empty()) return false;
  store.save(std::move(changes));
  return true;
}

TEST_F(Sequence, RookeryCountsOnWithOneHolder) {
  if (!server) GTEST_SKIP();
  other.create("/lock").check();
  wait_until([&] {
    server->restart({{"checkpointBytes", "1024"}});
    direct().set("/", std::string(2048, 'x')).check();
    server->stop();
    return wear_out(server->data_dir(), last_on_zookeeper - 1);
  });
  server->restart();

  const Client with = direct();
  const Client without = direct({.use_extensions = false});
  Lock lock = Mutex(with, "/lock").acquire().value();
  EXPECT_TRUE(lock.path().ends_with("-lock-2147483646"));
  EXPECT_EQ(Mutex(with, "/lock").acquire(Millis(0)).error, Error::operation_timeout);
  std::deque<Pending<Lock>> waiters;
  for (const Client& client : {with, without, with}) {
    wait_for_nodes(waiters.size() + 1);
    waiters.push_back(queue_up(Mutex(client, "/lock")));
  }
  for (auto& waiter : waiters) {
    EXPECT_FALSE(waiter.has_ended(briefly));
    lock.release().check();
    lock = waiter.outcome().value();
  }
  EXPECT_TRUE(lock.path().ends_with("-lock-2147483651"));
}

TEST_F(Sequence, OnZooKeeperNewcomersFailAndTheQueueDrains) {
  if (server) GTEST_SKIP();
  const ZooKeeper worn(LOCK_TESTS "/worn_zookeeper");
  const Client client(worn.address());
  const Mutex mutex(client, "/lock");
  const Lock lock = mutex.acquire().value();
  EXPECT_TRUE(lock.path().ends_with("-lock-2147483645"));
  Pending<Lock> waiter = ask(mutex);

  // Requests that overlap get negative numbers, and others the last number again.
  for (int i = 0; i < 8; ++i) mutex.submit_acquire(journal.note<Lock>("acquire"));
  EXPECT_THAT(journal.wait_for(8), ::testing::Each("acquire SequenceExhausted"));
  EXPECT_EQ(mutex.acquire().error, Error::sequence_exhausted);
  wait_until([&] { return client.get_children("/lock")->names.size() <= 2; });

  // The waiter fails too if it saw a negative number. It never joins the holder.
  const bool ended_early = waiter.has_ended();
  lock.release().check();
  const Error error = waiter.outcome().error;
  EXPECT_TRUE(error == Error::sequence_exhausted || (error == Error::ok && !ended_early)) << error;
}

TEST_F(Sequence, ARivalWithANegativeNumberIsAnError) {
  const Client client = direct({.use_extensions = false});
  other.create("/lock").check();
  for (const char* name : {"/lock/_c_x-lock--2147483648", "/lock/_c_x-lock--000000001"}) {
    other.create(name).check();
    EXPECT_EQ(Mutex(client, "/lock").acquire().error, Error::sequence_exhausted);
    other.remove(name).check();
  }
  other.create("/lock/_c_x-__READ__-2147483648").check();
  EXPECT_EQ(SharedMutex(client, "/lock").writer().acquire().error, Error::sequence_exhausted);
  wait_for_nodes(1);
}

}  // namespace
}  // namespace rookery::test
