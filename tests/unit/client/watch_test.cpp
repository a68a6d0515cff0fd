#include "fixture.hpp"

namespace rookery::test {
namespace {

using enum EventType;
using Watches = ClientTest;
using RookeryWatches = RookeryTest;

/// All the events for the changes made so far, by anyone.
std::vector<Event> heard(const Client& client, const Watch& watch) {
  client.sync().check();
  std::vector<Event> events;
  while (watch.backlog() > 0) events.push_back(watch.next().value());
  return events;
}

TEST_F(Watches, OneShotWatchesFireOnce) {
  const Client client = direct();
  const Watch watch = client.make_watch();
  EXPECT_EQ(client.get("/a", watch).error, Error::no_node);
  other.create("/a").check();
  EXPECT_THAT(heard(client, watch), ElementsAre());

  client.exists("/a/b", watch).check();
  client.get("/a", watch).check();
  client.get_children("/a", watch).check();
  other.multi({op::Create("/a/b"), op::Create("/a/c"), op::Set("/a", "1"), op::Set("/a", "2")}).check();
  EXPECT_THAT(heard(client, watch),
              ElementsAre(Event{created, "/a/b"}, Event{children_changed, "/a"}, Event{data_changed, "/a"}));
}

TEST_F(Watches, EachHandleHearsAChangeOnce) {
  const Client client = direct();
  const Watch all = client.make_watch();
  const Watch top = client.make_watch();
  other.create("/a").check();
  client.add_watch("/", WatchMode::recursive, all).check();
  client.add_watch("/a", WatchMode::recursive, all).check();
  client.get("/a", all).check();
  client.add_watch("/", WatchMode::persistent, top).check();

  other.multi({op::Remove("/a"), op::Set("/", "x"), op::Create("/a")}).check();
  EXPECT_THAT(heard(client, all), ElementsAre(Event{deleted, "/a"}, Event{data_changed, "/"}, Event{created, "/a"}));
  EXPECT_THAT(heard(client, top),
              ElementsAre(Event{children_changed, "/"}, Event{data_changed, "/"}, Event{children_changed, "/"}));
}

TEST_F(Watches, AnEventComesBeforeTheReplyThatShowsItsChange) {
  const Watch watch = other.make_watch();
  watch.listen(journal.note<Event>("event"));
  other.add_watch("/", WatchMode::persistent, watch).check();
  std::vector<std::string> expected;
  for (int round = 0; round < 200; ++round) {
    other.submit(op::Get("/"), journal.note<Node>("get"));
    other.submit(op::Set("/", ""), journal.note<Stat>("set"));
    expected.insert(expected.end(), {"get Ok", "event Ok", "set Ok"});
  }
  EXPECT_EQ(journal.wait_for(expected.size()), expected);
}

TEST_F(Watches, TheLastHandleTakesItsWatchFromTheServer) {
  const auto is_watched = [&] { return other.call(op::IsWatched("/")).value(); };
  Watch first = other.make_watch();
  {
    const Watch second = other.make_watch();
    other.get("/", first).check();
    other.get("/", second).check();
    other.add_watch("/", WatchMode::recursive, second).check();
  }
  other.set("/", "x").check();
  EXPECT_EQ(first.next(Millis(0)).value(), (Event{data_changed, "/"}));
  EXPECT_FALSE(is_watched());

  other.get_children("/", first).check();
  EXPECT_TRUE(is_watched());
  first = {};
  wait_until([&] { return !is_watched(); });
  EXPECT_EQ(first.next().error, Error::cancelled);
}

TEST_F(Watches, CancellingOneDoesNotUndoAnotherThatIsBeingSet) {
  const Client client = proxied();
  const Watch leaving = client.make_watch();
  const Watch coming = client.make_watch();
  client.get("/", leaving).check();
  proxy.black_hole(Direction::to_client);
  client.submit(op::Get("/", coming), journal.note<Node>("get"));
  wait_until([&] { return proxy.counts().bytes_held > 0; });
  leaving.cancel();
  proxy.heal();
  client.sync().check();
  other.set("/", "x").check();
  EXPECT_THAT(heard(client, coming), ElementsAre(Event{data_changed, "/"}));
}

TEST_F(Watches, AreRestoredAndHearWhatHappenedDuringACut) {
  const Client client = proxied();
  const Watch once = client.make_watch();
  const Watch lasting = client.make_watch();
  other.multi({op::Create("/changed"), op::Create("/quiet"), op::Create("/tree")}).check();
  client.get("/changed", once).check();
  client.get("/quiet", once).check();
  client.exists("/new", once).check();
  client.get_children("/", once).check();
  client.add_watch("/tree", WatchMode::recursive, lasting).check();

  while_cut_off(client, [&] { other.multi({op::Set("/changed", "x"), op::Create("/new")}).check(); });
  EXPECT_THAT(heard(client, once), UnorderedElementsAre(Event{data_changed, "/changed"}, Event{created, "/new"},
                                                        Event{children_changed, "/"}));
  other.multi({op::Remove("/quiet"), op::Create("/tree/leaf")}).check();
  EXPECT_THAT(heard(client, once), ElementsAre(Event{deleted, "/quiet"}));
  EXPECT_THAT(heard(client, lasting), ElementsAre(Event{created, "/tree/leaf"}));
}

TEST_F(Watches, MoreThanOneRequestHoldsAreRestored) {
  const Client client = proxied();
  const Watch watch = client.make_watch();
  constexpr std::size_t count = 600;
  const auto path = [](std::size_t number) { return "/" + std::to_string(number) + std::string(2'000, 'p'); };
  for (std::size_t number = 0; number < count; ++number) {
    client.submit(op::Exists(path(number), watch), journal.note<std::optional<Stat>>("exists"));
  }
  journal.wait_for(count);
  while_cut_off(client, [] {});
  client.sync().check();
  for (std::size_t number = 0; number < count; ++number) {
    other.submit(op::Create(path(number)), journal.note<Created>("create"));
  }
  journal.wait_for(2 * count);
  EXPECT_EQ(heard(client, watch).size(), count);
}

TEST_F(Watches, AreToldThatTheSessionEnded) {
  const Client client = proxied();
  const Watch watch = client.make_watch();
  client.get("/", watch).check();
  client.add_watch("/a", WatchMode::persistent, watch).check();
  proxy.expire_sessions();
  const Outcome<Event> notice = watch.next(patience);
  EXPECT_EQ(notice.error, Error::session_expired);
  EXPECT_EQ(notice.generation, 1U);

  client.wait_until_connected(patience).check();
  client.exists("/b", watch).check();
  other.multi({op::Set("/", "x"), op::Create("/a"), op::Create("/b")}).check();
  EXPECT_THAT(heard(client, watch), ElementsAre(Event{created, "/b"}));
}

TEST_F(Watches, AFullQueueSaysThatEventsWereDropped) {
  const Watch watch = other.make_watch(2);
  other.add_watch("/", WatchMode::recursive, watch).check();
  for (const char* path : {"/1", "/2", "/3", "/4", "/5"}) other.create(path).check();
  EXPECT_EQ(watch.backlog(), 3U);
  EXPECT_EQ(watch.next()->path, "/1");
  EXPECT_EQ(watch.next()->path, "/2");
  other.create("/6").check();
  EXPECT_EQ(watch.next().error, Error::events_dropped);
  EXPECT_EQ(watch.next()->path, "/6");
}

TEST_F(Watches, AReadThatIsGivenUpLosesNoEvent) {
  const Watch watch = other.make_watch();
  other.get("/", watch).check();
  EXPECT_EQ(watch.next(Millis(5)).error, Error::operation_timeout);
  const Ticket ticket = watch.submit_next(journal.note<Event>("next"));
  EXPECT_EQ(watch.next().error, Error::bad_arguments);
  ticket.cancel();
  EXPECT_THAT(journal.wait_for(1), ElementsAre("next Cancelled"));
  const Zxid change = other.set("/", "x").zxid;
  EXPECT_EQ(watch.next(patience).zxid, change);
}

TEST_F(Watches, AListenerMayDestroyItsHandleAndIsNotCalledAgain) {
  std::optional<Watch> watch = other.make_watch();
  other.add_watch("/", WatchMode::recursive, *watch).check();
  other.multi({op::Create("/a"), op::Create("/b")}).check();
  watch->listen([&](const Outcome<Event>& event) {
    journal.wait_for(1);
    watch.reset();
    journal.add(event->path);
  });
  other.post([&] { journal.add("end"); });
  journal.add("start");
  EXPECT_THAT(journal.wait_for(3), ElementsAre("start", "/a", "end"));
}

TEST_F(RookeryWatches, APersistentWatchHearsADeletionMadeDuringACut) {
  const Client client = proxied();
  const Watch watch = client.make_watch();
  client.create("/a").check();
  client.add_watch("/a", WatchMode::persistent, watch).check();
  while_cut_off(client, [&] { other.remove("/a").check(); });
  EXPECT_THAT(heard(client, watch), ElementsAre(Event{deleted, "/a"}));
}

TEST_F(RookeryWatches, ThePredecessorIsFoundAndWatchedInOneStep) {
  const auto queue_up = [&](const char* name) {
    return other.create(name, "", CreateMode::ephemeral_sequential)->path;
  };
  const std::string first = queue_up("/z-write-");
  const std::string second = queue_up("/y-read-");
  const std::string third = queue_up("/x-write-");
  const Watch watch = other.make_watch();
  EXPECT_EQ(other.watch_predecessor(first, "", watch).value(), "");
  EXPECT_EQ(other.watch_predecessor(third, "write", watch).value(), first.substr(1));
  EXPECT_EQ(other.watch_predecessor("/gone-0000000009", "", watch).error, Error::no_node);
  other.multi({op::Remove(second), op::Remove(first)}).check();
  EXPECT_THAT(heard(other, watch), ElementsAre(Event{deleted, first}));
}

}  // namespace
}  // namespace rookery::test
