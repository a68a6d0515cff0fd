#include "rookery/recipes/config.hpp"

#include "cache_fixture.hpp"

namespace rookery::test {
namespace {

using Configs = CacheTest;
FOR_EACH_SOURCE(Configs);

int parse_limit(std::string_view text) {
  const int limit = std::stoi(std::string(text));
  if (limit <= 0) throw std::invalid_argument("the limit must be positive");
  return limit;
}

void wait_for_value(const Config<int>& config, int value) {
  wait_until([&] { return config.current() && *config.current() == value; });
}

TEST_P(Configs, KeepTheLastGoodVersion) {
  make({{"/limit", "0"}});
  const Config<int> config(direct(lasting), "/limit", parse_limit, options);
  const Subscription subscription =
      config.listen([&](const Versioned<int>& limit) { journal.add(std::to_string(*limit)); });
  wait_until([&] { return config.status().validation_failures == 1; });
  EXPECT_FALSE(config.current());
  EXPECT_EQ(config.wait(Millis(10)).error, Error::operation_timeout);

  other.set("/limit", "5").check();
  EXPECT_EQ(*config.wait(patience).value(), 5);
  other.set("/limit", "-1").check();
  wait_until([&] { return config.status().validation_failures == 2; });
  EXPECT_EQ(*config.current(), 5);
  EXPECT_EQ(config.status().problem, "the limit must be positive");
  EXPECT_EQ(config.status().versions_behind, 1);

  other.remove("/limit").check();
  wait_until([&] { return config.status().newest == Stat{}; });
  EXPECT_EQ(*config.current(), 5);
  make({{"/limit", "7"}});
  EXPECT_THAT(journal.wait_for(2), ElementsAre("5", "7"));
  EXPECT_EQ(config.status().versions_behind, 0);
  EXPECT_EQ(config.status().problem, "");
}

TEST_P(Configs, ThreeVersionsUnderABlockedListenerEndAtTheNewest) {
  make({{"/limit", "1"}});
  options.max_queued_updates = 1;
  const Config<int> config(direct(lasting), "/limit", parse_limit, options);
  Subscription subscription;
  Latch latch;
  subscription = config.listen([&, pass = latch.passage()](const Versioned<int>& limit) {
    journal.add(std::to_string(*limit));
    pass();
  });
  journal.wait_for(1);
  for (int limit = 2; limit <= 4; ++limit) {
    other.set("/limit", std::to_string(limit)).check();
    wait_for_value(config, limit);
  }
  wait_until([&] { return config.status().cache.overflows == 2; });
  latch.open();
  EXPECT_THAT(journal.wait_for(2), ElementsAre("1", "4"));
}

TEST_P(Configs, PublishOnlyOverTheVersionRead) {
  const Client client = proxied(lasting);
  const Config<int> config(client, "/app/limit", parse_limit, options);
  EXPECT_EQ(config.publish("zero", {}).error, Error::bad_arguments);
  config.publish("1", {}).check();
  EXPECT_EQ(config.publish("9", {}).error, Error::bad_version);

  const Stat first = config.wait(patience)->stat;
  other.multi({op::Remove("/app/limit"), op::Create("/app/limit", "2")}).check();
  EXPECT_EQ(config.publish("9", first).error, Error::bad_version) << "both are version 0";
  wait_for_value(config, 2);
  const Stat second = config.current().stat;
  EXPECT_EQ(config.publish("3", second)->version, 1);
  EXPECT_EQ(config.publish("9", second).error, Error::bad_version);

  other.set("/app/limit", "broken").check();
  wait_until([&] { return config.status().validation_failures == 1; });
  while_cut_off(client, [&] {
    EXPECT_EQ(config.publish("9", config.status().newest, Millis(10)).error, Error::operation_timeout);
    config.submit_publish("9", config.status().newest, journal.note<Stat>("publish")).cancel();
    EXPECT_THAT(journal.wait_for(1), ElementsAre("publish Cancelled"));
  });
  config.publish("4", config.status().newest).check();
  wait_for_value(config, 4);
}

TEST_P(Configs, PublishMissesANodeThatIsCreatedAgainWhileItsWriteIsOnTheWay) {
  const Client client = proxied(lasting);
  make({{"/limit", "1"}});
  const Config<int> config(client, "/limit", parse_limit, options);
  const Stat read = config.wait(patience)->stat;
  if (!client.status().features.czxid) GTEST_SKIP() << "without the czxid check, publish cannot close this gap";

  // publish sends a sync, a read and then the write, each after the reply to the one before.
  proxy.delay(Millis(150), rookery::testing::Direction::to_server);
  const std::uint64_t sent = client.traffic().requests;
  config.submit_publish("9", read, journal.note<Stat>("publish"));
  wait_until([&] { return client.traffic().requests >= sent + 3; });
  other.multi({op::Remove("/limit"), op::Create("/limit", "2")}).check();
  journal.wait_for(1);
  EXPECT_EQ(other.get("/limit")->data, "2");
}

}  // namespace
}  // namespace rookery::test
