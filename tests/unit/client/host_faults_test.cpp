// Faults of the machine itself. These tests replace the C library's clock and name service, so they have a program of
// their own.

#include <dlfcn.h>
#include <netdb.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "fixture.hpp"
#include "rookery/recipes/mutex.hpp"
#include "rookery/recipes/tree_cache.hpp"

namespace {

std::atomic<int> seconds_suspended = 0;
std::atomic<int> hanging_look_ups = 0;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): those of glibc are reserved.
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  if (clock == CLOCK_BOOTTIME) time->tv_sec += seconds_suspended;
  return result;
}

/// hangs.test never gets an answer, and good.test is this machine. No name server is asked.
extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints, addrinfo** found) {
  static const auto real = reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"));
  const std::string_view name = host != nullptr ? host : "";
  if (name == "hangs.test") {
    for (++hanging_look_ups;;) pause();
  }
  addrinfo numeric = hints != nullptr ? *hints : addrinfo{};
  numeric.ai_flags |= AI_NUMERICHOST;
  return real(name == "good.test" ? "127.0.0.1" : host, service, &numeric, found);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace rookery::test {
namespace {

using namespace std::chrono_literals;

TEST(Suspend, AClientThatWakesIsNotCertainOfItsSession) {
  const testing::Server server;
  testing::Proxy proxy(server.address());
  const Client client(proxy.address(), {.session_timeout = 60s});
  ASSERT_EQ(client.create("/held", "", CreateMode::ephemeral).error, Error::ok);
  proxy.black_hole();

  seconds_suspended += 3'600;
  const Status status = client.status();
  EXPECT_NE(status.state, State::connected);
  EXPECT_LE(status.since, std::chrono::steady_clock::now());
}

TEST(Suspend, AHolderThatWakesIsToldAtOnce) {
  const testing::Server server(testing::Settings{{"maxSessionTimeout", "600000"}});
  testing::Proxy proxy(server.address());
  const Client client(proxy.address(), {.session_timeout = 600s});
  const recipes::Lock lock = recipes::Mutex(client, "/lock").acquire().value();
  const auto told = std::make_shared<std::atomic<bool>>();
  lock.submit_wait_for_change(recipes::LockState::held, [told](const auto& /*state*/) { *told = true; });
  wait_until([&] { return client.call(op::IsWatched(lock.path())).value(); });
  proxy.black_hole();

  seconds_suspended += 500;
  const auto woke_at = std::chrono::steady_clock::now();
  wait_until([&] { return told->load(); });
  // On a clock that stops during a suspend, the next timer would be 30 s away.
  EXPECT_LT(std::chrono::steady_clock::now() - woke_at, 10s);
  EXPECT_EQ(lock.state(), recipes::LockState::may_be_lost);
  proxy.refuse();
}

TEST(Suspend, AStaleCacheGoesOnAgeing) {
  const testing::Server server;
  testing::Proxy proxy(server.address());
  const recipes::TreeCache cache(Client(proxy.address()), "/zookeeper");
  wait_until([&] { return cache.status().state == recipes::CacheState::synchronised; });
  const auto is_stale = std::make_shared<std::atomic<bool>>();
  const recipes::Subscription listening = cache.listen(
      [is_stale](const recipes::CacheUpdate& update) { *is_stale = update.state == recipes::CacheState::stale; });
  proxy.refuse();
  wait_until([&] { return is_stale->load(); });

  seconds_suspended += 3'600;
  EXPECT_GE(cache.status().staleness, 3'599s);
}

TEST(Suspend, MembersThatWakeDoNotTrustTheirOldContact) {
  const testing::Ensemble ensemble;
  ensemble.wait_for_leader();
  const Client client(ensemble.address(), {.session_timeout = 60s});
  ASSERT_EQ(client.create("/held", "", CreateMode::ephemeral).error, Error::ok);
  const StatusFeed feed = client.watch_status();
  wait_for(feed, State::connected);

  seconds_suspended += 10;
  EXPECT_THAT(wait_for(feed, State::suspended).problem, ::testing::Not(HasSubstr("in time")));
  wait_until([&] { return client.get("/held").error == Error::ok; });
}

TEST(Suspend, TimersStillFireAfterwards) {
  seconds_suspended += 3'600;
  const testing::Server server;
  testing::Proxy proxy(server.address());
  const Client owner(proxy.address(), {.session_timeout = short_session});
  const Client watcher(server.address(), {.session_timeout = 600s});
  const Watch watch = watcher.make_watch();
  ASSERT_EQ(owner.create("/held", "", CreateMode::ephemeral).error, Error::ok);
  ASSERT_EQ(watcher.get("/held", watch).error, Error::ok);
  proxy.black_hole();
  EXPECT_EQ(owner.with_timeout(50ms).get("/held").error, Error::operation_timeout);
  EXPECT_EQ(watch.next(patience).value().type, EventType::deleted);
}

TEST(LookUps, OneThatHangsHoldsUpNeitherOtherHostsNorTheClose) {
  const testing::Server server;
  const Options shared{.runtime = Runtime()};
  const Client stuck("hangs.test:1", shared);
  const Client also_stuck("hangs.test:1", shared);
  wait_until([] { return hanging_look_ups > 0; });
  const Client client("good.test:" + std::to_string(server.port()), shared);
  EXPECT_EQ(client.get("/").error, Error::ok);
  EXPECT_EQ(hanging_look_ups, 1);
}

}  // namespace
}  // namespace rookery::test
