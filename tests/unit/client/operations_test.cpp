#include <thread>

#include "fixture.hpp"

namespace rookery::test {
namespace {

using Operations = ClientTest;

TEST_F(Operations, CreateReadChangeAndRemoveANode) {
  const Client client = direct();
  const std::string bytes("a\0\xff", 3);
  const Outcome<Created> created = client.create("/a", bytes);
  EXPECT_EQ(created->path, "/a");
  EXPECT_EQ(created->stat.czxid, created.zxid);
  EXPECT_EQ(created.generation, 1U);
  EXPECT_EQ(client.get("/a")->data, bytes);
  EXPECT_EQ(client.exists("/a").value(), created->stat);

  EXPECT_EQ(client.set("/a", "b", 0)->version, 1);
  EXPECT_EQ(client.set("/a", "c", 0).error, Error::bad_version);
  EXPECT_EQ(client.create("/a").error, Error::node_exists);
  EXPECT_THAT(client.get_children("/")->names, ElementsAre("a"));
  EXPECT_EQ(client.call(op::CountDescendants("/")).value(), 1);
  EXPECT_TRUE(client.sync());

  EXPECT_EQ(client.remove("/a", 0).error, Error::bad_version);
  EXPECT_TRUE(client.remove("/a", 1));
  EXPECT_EQ(client.exists("/a").value(), std::nullopt);
  EXPECT_EQ(client.get("/a").error, Error::no_node);
  EXPECT_THROW(client.get("/a").value(), Exception);
}

TEST_F(Operations, CreateEveryKindOfNodeUnderTheChroot) {
  const Client client = direct();
  EXPECT_EQ(client.create("/", "", CreateMode::persistent_sequential)->path, "/0000000000");
  EXPECT_EQ(client.create("/e", "", CreateMode::ephemeral_sequential)->stat.ephemeral_owner,
            client.status().session.id);
  EXPECT_TRUE(client.create("/box", "", CreateMode::container));
  EXPECT_EQ(client.create("/t", "", CreateMode::ttl_sequential, {}, patience)->path, "/t0000000003");
  EXPECT_THAT(client.call(op::GetEphemerals()).value(), ElementsAre("/e0000000001"));

  const Client unrooted(server_address());
  EXPECT_THAT(unrooted.get_children(root)->names,
              UnorderedElementsAre("0000000000", "e0000000001", "box", "t0000000003"));
  EXPECT_EQ(client.call(op::GetConfig())->stat, unrooted.get("/zookeeper/config")->stat);
  EXPECT_EQ(client.call(op::Reconfig("", "2")).error, Error::reconfig_disabled);
}

TEST_F(Operations, BadArgumentsAreNeverSent) {
  const Client client = direct();
  const auto sent = client.traffic().requests;
  for (const char* path : {"", "a", "/a/", "/../up", "/a//b"}) EXPECT_EQ(client.get(path).error, Error::bad_arguments);
  EXPECT_EQ(client.create("/a", "", CreateMode::ttl).error, Error::bad_arguments);
  EXPECT_EQ(client.create("/a", "", CreateMode::persistent, {}, patience).error, Error::bad_arguments);
  EXPECT_EQ(client.multi({op::Create("/a"), op::Remove("b")}).error, Error::bad_arguments);
  EXPECT_EQ(client.multi_read({op::Get("/", client.make_watch())}).error, Error::bad_arguments);
  EXPECT_EQ(client.add_watch("/", WatchMode::recursive, {}).error, Error::bad_arguments);
  EXPECT_EQ(client.get("/", other.make_watch()).error, Error::bad_arguments);
  EXPECT_EQ(client.open_stream("/", {.contents = true, .after = Zxid{1}}).error, Error::bad_arguments);
  EXPECT_EQ(client.traffic().requests, sent);
}

TEST_F(Operations, MultiIsAllOrNothing) {
  const auto done = other.multi({op::Create("/a", "1"), op::Set("/a", "2"), op::Check("/a", 1), op::Create("/b"),
                                 op::Remove("/b"), op::Create("/c", "", CreateMode::ttl, {}, patience)});
  ASSERT_EQ(done->size(), 6U);
  EXPECT_EQ(done->at(0).path, "/a");
  EXPECT_EQ(done->at(1).stat.version, 1);
  EXPECT_EQ(done->at(5).stat.czxid, done.zxid);

  const auto failed = other.multi({op::Set("/a", "3"), op::Check("/a", 9), op::Remove("/a")});
  EXPECT_EQ(failed.error, Error::bad_version);
  ASSERT_EQ(failed.payload.size(), 3U);
  EXPECT_EQ(failed.payload[0].error, Error::ok);
  EXPECT_EQ(failed.payload[2].error, Error::runtime_inconsistency);

  const auto read = other.multi_read({op::Get("/a"), op::Get("/b"), op::GetChildren("/")});
  EXPECT_EQ(read->at(0).data, "2");
  EXPECT_EQ(read->at(1).error, Error::no_node);
  EXPECT_THAT(read->at(2).names, UnorderedElementsAre("a", "c"));
}

TEST_F(Operations, CredentialsOpenNodesAndOutliveTheConnection) {
  const Client client = proxied({.credentials = {{"digest", "ann:one"}}});
  const Acl mine = {{permission::all, {"auth", ""}}};
  client.create("/a", "secret", CreateMode::persistent, mine).check();
  EXPECT_EQ(other.get("/a").error, Error::no_auth);

  client.add_auth("digest", "bob:two").check();
  EXPECT_EQ(client.add_auth("nonsense", "x").error, Error::auth_failed);
  EXPECT_EQ(client.set_acl("/a", mine, 0)->aversion, 1);
  EXPECT_EQ(client.get_acl("/a")->acl.size(), 2U);

  while_cut_off(client, [] {});
  EXPECT_EQ(client.get("/a")->data, "secret");
  EXPECT_THAT(client.call(op::WhoAmI()).value(), ::testing::Contains(Identity{"digest", "bob"}));
}

TEST_F(Operations, RefusedCredentialsCloseTheClient) {
  const Client client(server_address(), {.credentials = {{"nonsense", "x"}}});
  EXPECT_EQ(client.wait_until_connected(patience).error, Error::closed);
  EXPECT_THAT(client.status().problem, HasSubstr("AuthFailed"));
}

TEST_F(Operations, PipelinedRequestsKeepTheirOrder) {
  constexpr int count = 2'000;
  std::vector<std::string> expected;
  for (int value = 0; value < count; ++value) {
    expected.push_back(std::to_string(value) + std::string(200, ' '));
    other.submit(op::Set("/", expected.back()), [](const Outcome<Stat>& set) { EXPECT_TRUE(set); });
    other.submit(op::Get("/"), [&](const Outcome<Node>& node) { journal.add(node.payload.data); });
  }
  EXPECT_EQ(journal.wait_for(count), expected);
}

TEST_F(Operations, ManyThreadsShareOneClient) {
  const auto count_up = [client = other] {
    for (int done = 0; done < 25;) {
      const Node node = client.get("/").value();
      if (client.set("/", node.data + "x", node.stat.version)) ++done;
    }
  };
  {
    const std::jthread threads[] = {std::jthread(count_up), std::jthread(count_up), std::jthread(count_up)};
  }
  EXPECT_EQ(other.get("/")->data, std::string(75, 'x'));
}

TEST_F(Operations, ACallbackMayBlockAndMayDropTheLastHandle) {
  other.submit(op::Create("/a", "made"), [&](const Outcome<Created>&) { journal.add(other.get("/a")->data); });
  EXPECT_THAT(journal.wait_for(1), ElementsAre("made"));

  std::optional<Client> last = direct();
  last->create("/e", "", CreateMode::ephemeral).check();
  last->post([&] {
    journal.wait_for(2);
    last.reset();
    journal.add("gone");
  });
  journal.add("go");
  journal.wait_for(3);
  EXPECT_FALSE(other.exists("/e").value());
}

TEST_F(Operations, BlockingOnTheIoThreadThrowsInsteadOfHanging) {
  const auto block = [&](const Outcome<Done>&) {
    EXPECT_THROW(other.sync(), std::logic_error);
    journal.add("threw");
  };
  other.submit(op::Sync(), block, run_inline);
  journal.wait_for(1);
}

TEST_F(Operations, ARequestOverTheLimitIsRefusedLocally) {
  const Client client = proxied();
  const std::size_t largest = Options().max_request_bytes - 20 - root.size();
  EXPECT_EQ(client.set("/", std::string(largest + 1, 'x')).error, Error::request_too_large);
  EXPECT_TRUE(client.set("/", std::string(largest, 'x')));
  EXPECT_EQ(client.get("/")->data.size(), largest);
  EXPECT_EQ(proxy.counts().accepted, 1U);
}

// Helix 962: such a listing made the client reconnect and ask again without end.
TEST_F(Operations, AListingOverTheReplyLimitIsADistinctErrorAndCanBePaged) {
  std::vector<std::string> names;
  std::vector<op::Multi::Part> creates;
  for (int number = 1000; number < 2000; ++number) {
    names.push_back(std::to_string(number) + std::string(100, 'n'));
    creates.emplace_back(op::Create("/" + names.back()));
  }
  other.multi(creates).check();

  const Client client = proxied({.max_reply_bytes = 20'000});
  const Watch watch = client.make_watch();
  client.submit(op::GetChildren("/", watch), journal.note<Children>("list"));
  client.submit(op::Get("/"), journal.note<Node>("get"));
  EXPECT_THAT(journal.wait_for(2), ElementsAre("list ReplyTooLarge", "get Ok"));
  EXPECT_FALSE(client.call(op::IsWatched("/")).value());

  if (is_zookeeper()) {
    EXPECT_EQ(client.list_page("/").error, Error::unsupported);
    EXPECT_EQ(client.multi({op::CheckCzxid("/", Zxid{})}).error, Error::unsupported);
  } else {
    std::vector<std::string> paged;
    for (Page page{.more = true}; page.more;) {
      page = client.list_page("/", paged.empty() ? "" : paged.back(), {.limit = 128}).value();
      for (const Page::Child& child : page.children) paged.push_back(child.name);
    }
    EXPECT_EQ(paged, names);
  }
  EXPECT_EQ(proxy.counts().accepted, 1U);
}

TEST_F(Operations, CheckCzxidTellsANodeFromOneThatWasCreatedAgain) {
  const Zxid first = other.create("/a")->stat.czxid;
  const Zxid second = other.multi({op::Remove("/a"), op::Create("/a")}).zxid;
  const auto set_if = [&](Zxid czxid) { return other.multi({op::CheckCzxid("/a", czxid), op::Set("/a", "x", 0)}); };
  EXPECT_EQ(set_if(first).error, is_zookeeper() ? Error::unsupported : Error::bad_version);
  EXPECT_EQ(set_if(second).error, is_zookeeper() ? Error::unsupported : Error::ok);
  EXPECT_EQ(other.get("/a")->data, is_zookeeper() ? "" : "x");
}

TEST_F(Operations, ExtensionsAreUnsupportedWhereTheServerLacksThem) {
  EXPECT_EQ(other.status().features.streams, !is_zookeeper());
  const Client client = proxied({.use_extensions = is_zookeeper()});
  const Features features = client.status().features;
  EXPECT_FALSE(features.streams || features.pages || features.predecessor);
  EXPECT_EQ(client.open_stream("/").error, Error::unsupported);
  EXPECT_EQ(client.list_page("/").error, Error::unsupported);
  EXPECT_EQ(client.watch_predecessor("/a0000000001", "", client.make_watch()).error, Error::unsupported);
  EXPECT_TRUE(client.get("/"));
  EXPECT_EQ(proxy.counts().accepted, 1U);
}

TEST_F(Operations, PendingRequestsAreBounded) {
  const Client client = proxied({.max_pending_requests = 2, .max_pending_bytes = 1'000});
  EXPECT_EQ(client.set("/", std::string(1'000, 'x')).error, Error::queue_full);
  proxy.black_hole();
  for (const char* label : {"1", "2", "3"}) client.submit(op::Sync(), journal.note<Done>(label));
  journal.wait_for(1);
  proxy.heal();
  EXPECT_THAT(journal.wait_for(3), ElementsAre("3 QueueFull", "1 Ok", "2 Ok"));
  EXPECT_TRUE(client.sync());
}

TEST_F(Operations, TimersRingOrAreCancelledOrClosed) {
  const Client client = direct();
  client.schedule(forever, journal.note<Done>("last"));
  client.schedule(Millis(1), journal.note<Done>("soon"));
  journal.wait_for(1);
  client.schedule(patience, journal.note<Done>("late")).cancel();
  EXPECT_TRUE(client.close());
  EXPECT_THAT(journal.wait_for(3), ElementsAre("soon Ok", "late Cancelled", "last Closed"));
}

}  // namespace
}  // namespace rookery::test
