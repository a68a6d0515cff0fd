#include "support/served.hpp"
#include "unit/watch/batches.hpp"
#include "unit/watch/model.hpp"

namespace rookery::test {
namespace {

using namespace request;
using namespace std::chrono_literals;
using wire::BatchKind;

class Streaming : public Served {
 protected:
  Error open(watch::StreamRequest wanted) {
    if (wanted.credit == 0) wanted.credit = ample_credit;
    return client.call(open_stream(wanted)).error;
  }

  std::vector<Batch::Change> take_changes() {
    std::vector<Batch::Change> changes;
    for (const Batch& batch : take_batches(client))
      changes.insert(changes.end(), batch.changes.begin(), batch.changes.end());
    return changes;
  }

  /// Sets the children of /n in turn, to the number of the write.
  void update(int nodes, int writes_a_tick, int ticks) {
    for (int write = 0; write < writes_a_tick * ticks;) {
      other.post(set_data("/n/" + std::to_string(write % nodes), std::to_string(write)));
      if (++write % writes_a_tick == 0) host.run_for(10ms);
    }
  }

  void plant(int nodes) {
    must(create("/n"));
    for (int node = 0; node < nodes; ++node) other.post(create("/n/" + std::to_string(node)));
    host.settle();
    other.inbox.clear();
  }
};

TEST_F(Streaming, ResumingAtTheOldestKeptDeleteGivesItOrCompacted) {
  host.settings.history_bytes = 4'000;
  host.settings.checkpoint_bytes = 1'000;
  restart();
  std::vector<Zxid> deletes;
  for (int round = 0; round < 60; ++round) {
    must(multi({create("/a"), create("/b")}));
    deletes.push_back(must(multi({remove("/a"), remove("/b")})).zxid);
    if (round % 7 == 0) restart();
    for (const Zxid zxid : deletes) {
      ASSERT_TRUE(client.connect(host));
      const Zxid floor = host.service().history.floor();
      client.inbox.clear();
      const Error error = open({.path = "/", .scope = Scope::subtree, .after = Zxid{to_int(zxid) - 1}});
      ASSERT_EQ(error, zxid > floor ? Error::ok : Error::compacted);
      if (error != Error::ok) continue;
      const auto changes = take_changes();
      ASSERT_GE(changes.size(), 2);
      EXPECT_TRUE(changes[0].path == "/a" && changes[0].type == ChangeType::removed && changes[1].zxid == zxid);
    }
  }
  EXPECT_GT(host.service().history.floor(), deletes.front());
}

TEST_F(Streaming, AResumedStreamSaysAtOnceAndOnceThatItHasCaughtUp) {
  plant(3);
  for (const Delivery delivery : {Delivery::every, Delivery::latest, Delivery::signal}) {
    for (const char* path : {"/quiet", "/n/0"}) {
      ASSERT_TRUE(client.connect(host));
      ASSERT_EQ(open({.path = path, .delivery = delivery, .after = Zxid{}, .progress = 1s}), Error::ok);
      const std::vector<Batch> batches = take_batches(client);
      ASSERT_EQ(batches.size(), 1);
      EXPECT_EQ(batches[0].position, batches[0].sent_at);
      EXPECT_EQ(batches[0].kind == BatchKind::signal, delivery == Delivery::signal && path[1] == 'n');
    }
  }
}

TEST_F(Streaming, AStreamCanStartAtTheOldestKeptChange) {
  host.settings.history_bytes = 4'000;
  restart();
  plant(1);
  update(1, 1, 200);
  const Zxid floor = host.service().history.floor();
  ASSERT_GT(floor, tree().find("/n/0")->stat().czxid);
  wire::pb::OpenStream asked;
  asked.set_path("/n/0");
  asked.set_after(0);
  asked.set_or_oldest(true);
  asked.set_credit(ample_credit);
  wire::pb::StreamOpened opened;
  ASSERT_TRUE(opened.ParseFromString(client.call({wire::OpCode::open_stream, asked.SerializeAsString()}).body));
  EXPECT_EQ(Zxid{opened.position()}, floor);
  const auto changes = take_changes();
  ASSERT_FALSE(changes.empty());
  EXPECT_EQ(to_int(changes.front().zxid), to_int(floor) + 1);
  EXPECT_EQ(changes.back().stat.version, 200);
}

TEST_F(Streaming, AQuietStreamOutlivesTheHistoryAndItsMarksStayFresh) {
  host.settings.history_age = 2s;
  restart();
  plant(1);
  ASSERT_EQ(open({.path = "/quiet"}), Error::ok);
  update(1, 1, 500);
  host.run_for(5s);
  const std::vector<Batch> marks = take_batches(client);
  EXPECT_EQ(marks.size(), 10);
  EXPECT_EQ(marks.back().position, host.service().history.floor());
  must(create("/quiet"));
  EXPECT_EQ(take_changes().size(), 1);
}

TEST_F(Streaming, SlowReadersGetEveryChangeAndCostNoQueue) {
  plant(1'000);
  std::deque<WireClient> readers(20);
  for (WireClient& reader : readers) {
    ASSERT_TRUE(reader.connect(host));
    reader.call(open_stream({.path = "/n", .scope = Scope::children, .with_data = true, .credit = ample_credit}));
    reader.room = 0;
  }
  update(1'000, 100, 100);
  for (const auto& [age, connection] : host.member().clients()) {
    EXPECT_LT(connection->output.size(), 3 * limits::paced_output_bytes);
  }
  for (WireClient& reader : readers) {
    reader.room = WireClient::unlimited;
    host.settle();
    int write = 0;
    for (const Batch& batch : take_batches(reader)) {
      for (const Batch::Change& change : batch.changes) ASSERT_EQ(change.data, std::to_string(write++));
    }
    EXPECT_EQ(write, 10'000);
  }
}

TEST_F(Streaming, AWindowOfASecondEndsInTheRightStateOnATenthOfTheChanges) {
  plant(1'000);
  ASSERT_EQ(
      open({.path = "/n", .scope = Scope::children, .delivery = Delivery::latest, .with_data = true, .window = 1s}),
      Error::ok);
  update(1'000, 100, 100);
  host.run_for(1s);
  const auto changes = take_changes();
  EXPECT_EQ(changes.size(), 100 + 1'000);  // The first change after a quiet time does not wait.
  for (const auto& change : std::span(changes).last(1'000))
    EXPECT_EQ(change.data, tree().find(change.path)->data.bytes());
}

TEST_F(Streaming, AHotNodeMakesOneBatchAWindow) {
  plant(1);
  for (const Delivery delivery : {Delivery::latest, Delivery::signal}) {
    ASSERT_TRUE(client.connect(host));
    ASSERT_EQ(open({.path = "/n/0", .delivery = delivery, .window = 100ms}), Error::ok);
    update(1, 1, 500);
    EXPECT_EQ(take_batches(client).size(), 51);
  }
}

TEST_F(Streaming, ARateLimitDelaysChangesAndDropsNone) {
  plant(1);
  ASSERT_EQ(open({.path = "/n/0", .max_changes_per_second = 200}), Error::ok);
  update(1, 1'000, 1);
  host.run_for(2s);
  const std::size_t early = take_changes().size();
  EXPECT_NEAR(static_cast<double>(early), 400, 20);
  host.run_for(4s);
  EXPECT_EQ(early + take_changes().size(), 1'000);
}

TEST_F(Streaming, BadRequestsAreRefused) {
  EXPECT_EQ(open({.path = "no/slash"}), Error::bad_arguments);
  EXPECT_EQ(open({.path = "/", .scope = Scope{3}}), Error::bad_arguments);
  EXPECT_EQ(open({.path = "/", .delivery = Delivery{-1}}), Error::bad_arguments);
  EXPECT_EQ(open({.path = "/", .after = Zxid{1'000}}), Error::compacted);
  EXPECT_EQ(client.call(grant_credit(1)).error, Error::no_watcher);
  EXPECT_EQ(open({.path = "/"}), Error::ok);
  EXPECT_EQ(open({.path = "/"}), Error::bad_arguments);
  client.cut();
  EXPECT_EQ(host.service().streams.count(), 0);
}

TEST_F(Streaming, AReaderNeverHasToHoldMoreThanOneLargeTransaction) {
  plant(1);
  const Zxid start = other.last_zxid;
  const std::vector parts(16, set_data("/n/0", std::string(16 * 1024, 'x')));
  must(multi({parts.front()}));
  for (int transaction = 0; transaction < 10; ++transaction) must(multi(parts));
  ASSERT_EQ(open({.path = "/n/0", .after = start, .with_data = true}), Error::ok);

  std::size_t held = 0;
  for (const Batch& batch : take_batches(client)) {
    held += batch.changes.size();
    EXPECT_LE(held, parts.size() + 1);
    if (batch.kind != BatchKind::partial) held = 0;
  }
}

TEST_F(Streaming, ARemovalIsNotHiddenByANodeThatTheSameMultiPutsInItsPlace) {
  const std::string large(200'000, 'x');
  ASSERT_EQ(open({.path = "/n", .with_data = true, .credit = 1}), Error::ok);
  must(multi({create("/n", large), remove("/n"), create("/n", "", CreateMode::persistent, acl_for(1))}));
  must(set_acl("/n", acl_for(2)));
  client.call(grant_credit(ample_credit));
  const auto changes = take_changes();
  ASSERT_EQ(changes.size(), 2);
  EXPECT_EQ(changes.back().type, ChangeType::removed);
}

TEST_F(Streaming, ChildrenThatCannotBeListedAreNotReportedAsNone) {
  plant(1);
  must(set_acl("/n", acl_for(1)));
  EXPECT_EQ(open({.path = "/n", .scope = Scope::children, .contents = true}), Error::no_auth);
}

TEST_F(Streaming, ABatchPassesTheCreditByOneTransactionAtMost) {
  plant(1'000);
  for (const bool contents : {false, true}) {
    ASSERT_TRUE(client.connect(host));
    watch::StreamRequest wanted{.path = "/n", .scope = Scope::children, .contents = contents, .credit = 1'000};
    if (!contents) wanted.after = Zxid{};
    ASSERT_EQ(open(wanted), Error::ok);
    std::size_t bytes = 0;
    for (const Batch& batch : take_batches(client)) bytes += batch.frame_bytes;
    EXPECT_GE(bytes, 1'000);
    EXPECT_LT(bytes, 1'200);
  }
}

TEST_F(Streaming, OpeningAStreamReadsNothingFromTheDisk) {
  host.settings.checkpoint_bytes = 10'000;
  restart();
  plant(1'000);
  restart();
  client.post(open_stream({.path = "/n", .after = Zxid{10}}));
  host.settle();
  EXPECT_EQ(client.inbox.at(0).error, Error::ok);
  EXPECT_EQ(host.disk().blocks_read(), 0);
}

}  // namespace
}  // namespace rookery::test
