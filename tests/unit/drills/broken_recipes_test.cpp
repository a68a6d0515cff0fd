// The drills against recipes with the classic mistakes, and against an ensemble that is too small.
// tests/interop/test_drills.py has the sound recipes, and servers that misbehave.

#include <gmock/gmock.h>

#include <algorithm>
#include <future>
#include <thread>

#include "cli/drills/drills.hpp"

namespace rookery::drills {
namespace {

using ::testing::HasSubstr;

/// Where the mistake makes the drill wait in vain.
constexpr Millis short_timeout{3'000};

std::string why_fails(std::string_view drill, Implementations implementations,
                      Millis step_timeout = Settings().step_timeout) {
  const Report report =
      run(drill, {.waiters = 8, .step_timeout = step_timeout, .implementations = std::move(implementations)});
  EXPECT_EQ(report.verdict, Verdict::failed) << as_text(report);
  EXPECT_THAT(report.caveats, ::testing::IsEmpty());
  return report.reason;
}

Implementations mutex_with(const std::function<void(Grant&)>& mistake) {
  return {.acquire = [mistake](const Client& client, const std::string& directory) {
    Grant grant = acquire_mutex(client, directory);
    mistake(grant);
    return grant;
  }};
}

void never_doubt(Grant& grant) {
  grant.state = [] { return recipes::LockState::held; };
}

TEST(BrokenLock, ThatIgnoresACutFailsBlip) {
  EXPECT_EQ(why_fails("blip", mutex_with(never_doubt)), "cut off, the lock calls itself held");
}

TEST(BrokenLock, ThatIgnoresACutFailsExpiry) {
  EXPECT_THAT(why_fails("expiry", mutex_with(never_doubt)), HasSubstr("the holder still believes in it"));
}

TEST(BrokenLock, ThatIgnoresACutFailsOneWay) {
  EXPECT_THAT(why_fails("one-way", mutex_with(never_doubt)), HasSubstr("the holder still believes in it"));
}

TEST(BrokenLock, WhoseTokenDoesNotRiseFailsFencing) {
  EXPECT_EQ(why_fails("fencing", mutex_with([](Grant& grant) { grant.token = Zxid{7}; })),
            "the late write was accepted, with the token 7");
}

TEST(BrokenLock, ThatWatchesWithoutLookingFailsLostWakeup) {
  const auto acquire = [](const Client& client, const std::string& directory) {
    const std::string own = client.create(directory + "/lock-", {}, CreateMode::ephemeral_sequential)->path;
    const std::string first = queue_in(client, directory).front();
    if (first != own) {
      const Watch watch = client.make_watch();
      client.exists(first, watch).check();  // It may be gone by now.
      watch.next().check();
    }
    return Grant{.path = own, .release = [client, own] { client.remove(own).check(); }};
  };
  EXPECT_THAT(why_fails("lost-wakeup", {.acquire = acquire}, short_timeout),
              HasSubstr("whose predecessor went while the request that sets the watch is on its way"));
}

TEST(BrokenLock, ThatWatchesTheHolderFailsHerd) {
  EXPECT_EQ(why_fails("herd", {.acquire = acquire_naively}), "a release woke 8 of 8 waiters");
}

TEST(BrokenEnsemble, ThatCannotSpareAMemberFailsFailover) {
  const Report report = run("failover", {.members = 2, .step_timeout = short_timeout});
  EXPECT_EQ(report.verdict, Verdict::failed);
  EXPECT_EQ(report.timeline.back().text, "the leader dies") << as_text(report);
}

enum class Mistake { drops_news_while_busy, lets_replies_race, trusts_versions, falls_back_to_a_default };

/// Reads the node after each event, and is sound but for one mistake.
class BrokenCache final : public NumberCache {
 public:
  BrokenCache(Mistake mistake, Client client, std::string path, Hooks hooks)
      : mistake_(mistake), client_(std::move(client)), path_(std::move(path)), hooks_(std::move(hooks)) {}

  ~BrokenCache() override {
    watch_.cancel();
    reader_.join();
  }

  std::optional<int> current() const override { return current_; }
  std::string problem() const override { return {}; }

 private:
  void read_on() {
    std::vector<std::future<void>> handlers;
    do {
      Outcome<Node> node = client_.get(path_, watch_);
      while (node.error == Error::connection_loss || node.error == Error::session_expired) {
        node = client_.get(path_, watch_);
      }
      if (!node) return;
      if (mistake_ == Mistake::trusts_versions && node->stat.version <= version_) continue;
      version_ = node->stat.version;
      handlers.push_back(std::async(std::launch::async, [this, text = node->data] { handle(text); }));
      if (mistake_ == Mistake::trusts_versions) handlers.back().wait();
    } while (watch_.next().error != Error::cancelled);
  }

  void handle(const std::string& text) {
    int number = 0;
    try {
      number = hooks_.parse(text);
    } catch (const std::invalid_argument&) {
      if (mistake_ != Mistake::falls_back_to_a_default) return;
    }
    const bool was_busy = is_busy_.exchange(true);
    current_ = number;
    if (was_busy && mistake_ == Mistake::drops_news_while_busy) return;
    hooks_.listener(number);
    is_busy_ = false;
  }

  const Mistake mistake_;
  const Client client_;
  const std::string path_;
  const Hooks hooks_;
  const Watch watch_ = client_.make_watch();
  std::int32_t version_ = -1;
  std::atomic<int> current_ = 0;
  std::atomic<bool> is_busy_ = false;
  std::thread reader_{[this] { read_on(); }};
};

Implementations cache_that(Mistake mistake) {
  return {.make_cache = [mistake](const Client& client, const std::string& path, NumberCache::Hooks hooks) {
    return std::make_unique<BrokenCache>(mistake, client, path, std::move(hooks));
  }};
}

TEST(BrokenCache, ThatDropsNewsWhileBusyFailsSlowListener) {
  EXPECT_THAT(why_fails("slow-listener", cache_that(Mistake::drops_news_while_busy), short_timeout),
              HasSubstr("waiting until the listener has heard 4"));
}

TEST(BrokenCache, ThatLetsRepliesRaceFailsStaleReply) {
  EXPECT_THAT(why_fails("stale-reply", cache_that(Mistake::lets_replies_race)),
              HasSubstr("the value went back: the listener heard 1, 3, "));
}

TEST(BrokenCache, ThatTrustsVersionsFailsStaleReply) {
  EXPECT_THAT(why_fails("stale-reply", cache_that(Mistake::trusts_versions), short_timeout),
              HasSubstr("waiting until the listener has heard 3"));
}

TEST(BrokenCache, ThatFallsBackToADefaultFailsBadConfig) {
  EXPECT_THAT(why_fails("bad-config", cache_that(Mistake::falls_back_to_a_default)),
              HasSubstr("the last good version is no longer in effect"));
}

}  // namespace
}  // namespace rookery::drills
