// Contenders under random cuts and expiries. The seed picks the actions; the threads' timing is the machine's.

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <list>
#include <random>
#include <thread>

#include "lock_fixture.hpp"
#include "support/seeds.hpp"

namespace rookery::test {
namespace {

enum class Kind { mutex, shared_mutex, semaphore };

constexpr std::size_t leases = 2;

/// Knows every lock that was granted and not yet released, and checks what their holders believe.
class Referee {
 public:
  explicit Referee(std::size_t most_holders) : most_holders_(most_holders) {}

  void enter(const Lock& lock, bool is_shared) {
    const std::lock_guard guard(mutex_);
    holders_.push_back({&lock, is_shared});
    // A grant that is already in doubt may be older than the last that was seen.
    if (!lock.is_held()) return;
    if (most_holders_ == 1) {
      EXPECT_GT(lock.token(), is_shared ? last_exclusive_ : std::max(last_exclusive_, last_shared_));
    }
    Zxid& last = is_shared ? last_shared_ : last_exclusive_;
    last = std::max(last, lock.token());
    if (!is_shared) ++exclusive_grants_;
  }

  /// Every lock was granted before the first one is asked for its state. So all those that say `held` were held at the
  /// same moment.
  void check() {
    const std::lock_guard guard(mutex_);
    std::size_t exclusive = 0;
    bool shared = false;
    for (const Holder& holder : holders_) {
      if (!holder.lock->is_held()) continue;
      exclusive += holder.is_shared ? 0 : 1;
      shared = shared || holder.is_shared;
    }
    EXPECT_LE(exclusive + (shared ? 1 : 0), most_holders_);
  }

  void leave(const Lock& lock) {
    const std::lock_guard guard(mutex_);
    holders_.remove_if([&](const Holder& holder) { return holder.lock == &lock; });
  }

  /// A node that was left behind would block the queue.
  void wait_for_progress() const {
    const int so_far = exclusive_grants_;
    wait_until([&] { return exclusive_grants_ > so_far + 5; });
  }

 private:
  struct Holder {
    const Lock* lock;
    bool is_shared;
  };

  const std::size_t most_holders_;
  std::mutex mutex_;
  std::list<Holder> holders_;
  Zxid last_exclusive_{};
  Zxid last_shared_{};
  std::atomic<int> exclusive_grants_ = 0;
};

/// A client behind a proxy of its own.
struct Contender {
  Contender(const std::string& server, const std::string& root, bool use_extensions)
      : proxy(server),
        client(proxy.address() + root,
               {.session_timeout = Millis(600), .max_backoff = Millis(20), .use_extensions = use_extensions}) {}

  Lockable lockable(Kind kind, bool is_shared) const {
    if (kind == Kind::mutex) return Mutex(client, "/lock");
    if (kind == Kind::semaphore) return Semaphore(client, "/lock", leases);
    const SharedMutex mutex(client, "/lock");
    return is_shared ? mutex.reader() : mutex.writer();
  }

  void contend(Kind kind, Referee& referee, std::mt19937& random) {
    const bool is_shared = kind == Kind::shared_mutex && random() % 2 == 0;
    const auto plan = random() % 6;
    Pending<Lock> pending = ask(lockable(kind, is_shared), plan == 0 ? Millis(1 + random() % 10) : patience);
    if (plan == 1 && !pending.has_ended(Millis(random() % 5))) pending.ticket.cancel();
    const Outcome<Lock> outcome = pending.outcome();
    if (!outcome) {
      EXPECT_EQ(outcome.error, plan == 0 ? Error::operation_timeout : plan == 1 ? Error::cancelled : Error::ok);
      return;
    }

    const Lock& lock = outcome.payload;
    referee.enter(lock, is_shared);
    // When told to, the contender keeps its lock, so that it still has it when the next holder is granted one.
    do {
      referee.check();
      clings_in = cling_in.load();
      std::this_thread::sleep_for(Millis(1));
    } while (clings_in != 0 || random() % 2 == 0);
    referee.leave(lock);
    if (random() % 2 == 0) lock.release(Millis(1 + random() % 10));
  }

  void suffer(std::mt19937& random, int fault, const Referee& referee) {
    const Direction direction = std::array{Direction::to_server, Direction::to_client, Direction::both}[random() % 3];
    const Generation generation = client.wait_until_connected(patience)->generation;
    if (fault == 0) {
      proxy.black_hole(direction);
      wait_until([&] { return client.status().generation > generation; });
    } else if (fault == 1) {
      // No client can know in time of an expiry that is forced on it while it is connected.
      proxy.refuse();
      wait_until([&] { return client.status().state != State::connected; });
      proxy.expire_sessions();
    } else {
      proxy.black_hole(direction);
    }
    if (fault <= 1) referee.wait_for_progress();
    std::this_thread::sleep_for(Millis(random() % 30));
    if (random() % 4 != 0) proxy.cut();
    proxy.heal();
  }

  testing::Proxy proxy;
  Client client;
  std::atomic<int> cling_in = 0;   ///< The round in which the contender must keep its lock, or zero.
  std::atomic<int> clings_in = 0;  ///< The round in which the contender is keeping its lock.
};

class SeededLocks : public LockTest, public ::testing::WithParamInterface<Kind> {
 protected:
  void play(unsigned seed);
};

void SeededLocks::play(unsigned seed) {
  SCOPED_TRACE("seed " + std::to_string(seed));
  std::mt19937 random(seed);

  Referee referee(GetParam() == Kind::semaphore ? leases : 1);
  std::deque<Contender> contenders;
  std::vector<std::jthread> threads;
  for (int i = 0; i < 5; ++i) {
    Contender& contender = contenders.emplace_back(server_address(), root, i != 0);
    threads.emplace_back([&, own = std::mt19937(random())](const std::stop_token& stop) mutable {
      while (!stop.stop_requested()) contender.contend(GetParam(), referee, own);
    });
  }

  // Each fault is applied first to a holder, and then to any contender.
  for (int round = 1; round <= 14; ++round) {
    Contender& victim = contenders[random() % contenders.size()];
    if (round % 2 == 1) {
      victim.cling_in = round;
      wait_until([&] { return victim.clings_in == round; });
    }
    victim.suffer(random, (round - 1) / 2, referee);
    victim.cling_in = 0;
    referee.wait_for_progress();
  }
  threads.clear();

  // The sessions are still alive, so no expiry can have removed a node that was left behind.
  for (const char* directory : {"/lock/leases", "/lock/locks"}) wait_for_nodes(0, directory);
  wait_until([&] { return std::ranges::none_of(nodes(), [](const auto& name) { return name.starts_with("_c_"); }); });
}

TEST_P(SeededLocks, NeverTooManyHoldersAndNoOrphans) {
  for (unsigned seed = 1; seed <= seeds(1); ++seed) play(seed);
}

std::string name_of_run(const ::testing::TestParamInfo<Kind>& run) {
  return std::array{"Mutex", "SharedMutex", "Semaphore"}.at(run.index);
}

INSTANTIATE_TEST_SUITE_P(Kinds, SeededLocks, ::testing::Values(Kind::mutex, Kind::shared_mutex, Kind::semaphore),
                         name_of_run);

}  // namespace
}  // namespace rookery::test
