#include <map>

#include "fixture.hpp"

namespace rookery::test {
namespace {

using Streams = RookeryTest;

/// "+/a=data" for an addition, with - for a removal, ~ for new data and @ for a new ACL.
std::string text_of(const Change& change) {
  const std::string data = change.data.empty() ? "" : "=" + change.data;
  return " +-~@"[static_cast<int>(change.type)] + change.path + data;
}

/// Reads until the stream has reached `goal`.
std::vector<std::string> read_to(const Stream& stream, Zxid goal) {
  std::vector<std::string> changes;
  while (stream.position() < goal) {
    const Batch batch = stream.next(patience).value();
    for (const Change& change : batch.changes) changes.push_back(text_of(change));
  }
  return changes;
}

/// Makes that many children of the root, with that much data each, and returns the last zxid.
Zxid fill(const Client& client, int count, std::size_t bytes) {
  constexpr int per_multi = 50;
  Zxid last{};
  for (int made = 0; made < count; made += per_multi) {
    const op::Create create("/n", std::string(bytes, 'x'), CreateMode::persistent_sequential);
    last = client.multi(std::vector<op::Multi::Part>(per_multi, create)).value().back().stat.czxid;
  }
  return last;
}

TEST_F(Streams, DeliverEachChangeWithItsStatAndData) {
  other.create("/before").check();
  const Stream stream = other.open_stream("/", {.with_data = true}).value();
  const Outcome<Created> created = other.create("/a", "1");
  Batch batch;
  while (batch.changes.empty()) batch = stream.next(patience).value();
  ASSERT_EQ(batch.changes.size(), 1U);
  EXPECT_EQ(batch.changes[0].stat, created->stat);
  EXPECT_EQ(stream.position(), created.zxid);
  EXPECT_EQ(stream.server_zxid(), created.zxid);

  other.set("/a", "2").check();
  EXPECT_THAT(read_to(stream, other.remove("/a").zxid), ElementsAre("~/a=2", "-/a"));
}

TEST_F(Streams, ProgressMarksKeepThePositionFresh) {
  const Stream stream = other.open_stream("/quiet", {.progress = Millis(10)}).value();
  EXPECT_THAT(read_to(stream, other.create("/elsewhere").zxid), ElementsAre());
}

TEST_F(Streams, LatestMergesAndSignalOnlySaysThatSomethingChanged) {
  const Stream latest =
      other.open_stream("/", {.delivery = Delivery::latest, .with_data = true, .window = Millis(20)}).value();
  const Stream signal = other.open_stream("/", {.delivery = Delivery::signal, .progress = patience}).value();
  const Zxid last = other.multi({op::Set("/", "1"), op::Set("/", "2"), op::Set("/", "3")}).zxid;
  EXPECT_THAT(read_to(latest, last), ElementsAre("~/=3"));
  const Batch batch = signal.next(patience).value();
  EXPECT_EQ(batch.type, BatchType::signal);
  EXPECT_EQ(batch.position, last);
}

TEST_F(Streams, ResumeAcrossACutANewSessionAndARestart) {
  const Client client = proxied();
  const Stream stream = client.open_stream("/").value();
  other.create("/1").check();
  while_cut_off(client, [&] { other.multi({op::Create("/2"), op::Remove("/2")}).check(); });
  proxy.refuse();
  proxy.expire_sessions();
  other.create("/3").check();
  const StatusFeed states = other.watch_status();
  server->restart();
  wait_for(states, State::suspended);
  const Zxid last = other.create("/4").value().stat.czxid;
  proxy.heal();
  EXPECT_THAT(read_to(stream, last), ElementsAre("+/1", "+/2", "-/2", "+/3", "+/4"));
  EXPECT_EQ(client.status().generation, 2U);
}

TEST_F(Streams, DoNotResumeOnAnEnsembleThatWasStartedAfresh) {
  const Client client = proxied();
  const Stream stream = client.open_stream("/").value();
  const Zxid position = other.create("/old").value().stat.czxid;
  read_to(stream, position);
  proxy.refuse();
  proxy.cut();
  server->restart({{"dataDir", server->data_dir() / "afresh"}});
  ASSERT_GT(fill(Client(server->address()), 5000, 1), position);
  proxy.heal();
  EXPECT_THAT([&] { read_to(stream, Zxid{to_int(position) + 50}); },
              ::testing::Throws<Exception>(::testing::Property(&Exception::error, Error::compacted)));
}

TEST_F(Streams, ASlowReaderHoldsOnlyItsBufferAndThenGetsAll) {
  const Client client = direct();
  const Stream stream = client.open_stream("/", {.with_data = true, .buffer_bytes = 64 << 10}).value();
  const Zxid last = fill(other, 4'000, 1'000);
  client.sync().check();
  EXPECT_LT(client.traffic().bytes_received, 1U << 20);
  EXPECT_EQ(read_to(stream, last).size(), 4'000U);
}

TEST_F(Streams, ATransactionLargerThanTheBufferArrivesWhole) {
  const Stream stream = other.open_stream("/", {.with_data = true, .buffer_bytes = 1'000}).value();
  fill(other, 50, 18'000);
  Batch batch;
  while (batch.changes.empty()) batch = stream.next(patience).value();
  EXPECT_EQ(batch.changes.size(), 50U);
}

TEST_F(Streams, ContentsStartAgainIfCutBeforeTheyAreLoaded) {
  fill(other, 2'000, 1'000);
  const Client client = proxied();
  const Stream stream =
      client.open_stream("/", {.scope = Scope::children, .contents = true, .with_data = true, .buffer_bytes = 64 << 10})
          .value();
  const Batch first = stream.next(patience).value();
  ASSERT_EQ(first.type, BatchType::contents);
  EXPECT_EQ(stream.position(), std::nullopt);
  while_cut_off(client, [&] { other.remove(first.changes.at(0).path).check(); });

  Batch batch;
  do batch = stream.next(patience).value();
  while (batch.type == BatchType::contents);
  ASSERT_EQ(batch.type, BatchType::restart);
  std::size_t nodes = 0;
  while (batch.type != BatchType::loaded) {
    batch = stream.next(patience).value();
    nodes += batch.changes.size();
  }
  EXPECT_EQ(nodes, 1'999U);

  Zxid last{};
  while_cut_off(client, [&] { last = other.create("/after").zxid; });
  EXPECT_THAT(read_to(stream, last), ElementsAre("+/after"));
}

TEST_F(Streams, ADestroyedStreamIsClosedOnTheServer) {
  const Client client = direct();
  const auto requests = client.traffic().requests;
  client.open_stream("/", {.with_data = true}).check();
  wait_until([&] { return client.traffic().requests == requests + 2; });
  client.sync().check();
  fill(other, 50, 10'000);
  client.sync().check();
  EXPECT_LT(client.traffic().bytes_received, 10'000U);
}

class ShortHistory : public RookeryTest {
 protected:
  void SetUp() override {
    RookeryTest::SetUp();
    if (IsSkipped()) return;
    const StatusFeed states = other.watch_status();
    server->restart({{"history.maxBytes", "65536"}, {"checkpointBytes", "65536"}});
    wait_for(states, State::suspended);
  }

  /// The first change after `position`, or the error that comes instead.
  Outcome<Change> first_after(Zxid position) const {
    const Outcome<Stream> stream = other.open_stream("/", {.after = position});
    while (stream) {
      const Outcome<Batch> batch = stream->next(patience);
      if (!batch) return {batch.error};
      if (!batch->changes.empty()) return {.payload = batch->changes.front()};
      if (batch->position > position) return {Error::data_inconsistency};
    }
    return {stream.error};
  }

  /// Writes until the history no longer reaches back to `position`.
  void outgrow(Zxid position, const std::function<void()>& write) const {
    wait_until([&] {
      write();
      return first_after(position).error == Error::compacted;
    });
  }
};

TEST_F(ShortHistory, AStreamThatWasAwayTooLongEndsWithCompacted) {
  const Client client = proxied({.session_timeout = patience});
  const Stream stream = client.open_stream("/").value();
  const Zxid start = stream.position().value();
  while_cut_off(client, [&] { outgrow(start, [&] { other.set("/", std::string(50'000, 'x')).check(); }); });
  EXPECT_THAT([&] { read_to(stream, other.sync().zxid); },
              ::testing::Throws<Exception>(::testing::Property(&Exception::error, Error::compacted)));
  EXPECT_EQ(stream.next().error, Error::compacted);
}

// etcd 18089 and 19179: a watch that resumed right at the edge of the history missed a deletion there.
TEST_F(ShortHistory, ResumingAtADeletionGivesItOrCompactedButNeverSilence) {
  std::map<Zxid, std::string> deletions;
  const auto delete_some = [&] {
    // Every transaction is a deletion, so the oldest that is kept is one too.
    for (int round = 0; round < 20; ++round) {
      const std::string path = "/" + std::to_string(deletions.size());
      const std::string last = deletions.empty() ? "/first" : "/" + std::to_string(deletions.size() - 1);
      deletions[other.multi({op::Remove(last), op::Create(path, std::string(5'000, 'x'))}).value()[1].stat.czxid] =
          last;
    }
  };
  outgrow(other.create("/first").value().stat.czxid, delete_some);

  std::size_t delivered = 0;
  for (const auto& [zxid, path] : deletions) {
    const Outcome<Change> change = first_after(Zxid{to_int(zxid) - 1});
    if (change.error == Error::compacted) continue;
    ASSERT_EQ(change.error, Error::ok);
    EXPECT_EQ(change->zxid, zxid);
    EXPECT_EQ(text_of(change.value()), "-" + path);
    ++delivered;
  }
  EXPECT_GT(delivered, 0U);
  EXPECT_LT(delivered, deletions.size());
}

TEST_F(Streams, PagesCarryStatAndDataOfTheReadable) {
  const Stat stat = other.create("/b", "open")->stat;
  other.create("/a", "shut", CreateMode::persistent, Acl{{permission::admin, {"world", "anyone"}}}).check();
  other.create("/c").check();
  const Page page = other.list_page("/", "", {.limit = 2, .with_stat = true, .with_data = true}).value();
  ASSERT_EQ(page.children.size(), 2U);
  EXPECT_TRUE(page.more);
  EXPECT_FALSE(page.children[0].readable);
  EXPECT_EQ(page.children[0].data, "");
  EXPECT_EQ(page.children[1].stat, stat);
  EXPECT_EQ(page.children[1].data, "open");
}

}  // namespace
}  // namespace rookery::test
