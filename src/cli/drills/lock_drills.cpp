// Drills for locks.

#include <algorithm>
#include <deque>
#include <map>

#include "cli/drills/catalogue.hpp"
#include "cli/drills/client_group.hpp"
#include "cli/drills/contender.hpp"

namespace rookery::drills {
namespace {

using testing::Direction;

/// Writes to the resource that the lock protects, and returns whether the write was accepted. The resource is a node
/// that stores the highest fencing token seen so far, and refuses any lower token.
bool write_fenced(const Client& client, Zxid token) {
  const Node ledger = client.get("/ledger").value();
  if (to_int(token) < std::stoll(ledger.data)) return false;
  client.set("/ledger", std::to_string(to_int(token)), ledger.stat.version).check();
  return true;
}

/// Holds all traffic in the proxy, and lets requests and replies through one at a time.
class MessageStepper {
 public:
  explicit MessageStepper(Context& context) : context_(context), proxy_(context.proxy()) { proxy_.delay(forever); }

  /// Lets `messages` messages through, and returns once the proxy is holding the next one.
  void pass(std::uint64_t messages) {
    for (std::uint64_t passed = 0;; ++passed) {
      context_.await("the waiter or the server speaks", [this] { return proxy_.counts().bytes_held > 0; });
      if (passed == messages) return;
      const Direction way = passed % 2 == 0 ? Direction::to_server : Direction::to_client;
      const std::uint64_t before = bytes_passed();
      proxy_.delay(Millis(0), way);
      context_.await("the message has passed", [&] { return bytes_passed() > before; });
      proxy_.delay(forever, way);
    }
  }

 private:
  std::uint64_t bytes_passed() const {
    const testing::Proxy::Counts counts = proxy_.counts();
    return counts.bytes_to_server + counts.bytes_to_client;
  }

  Context& context_;
  testing::Proxy& proxy_;
};

void release_and_wake(Context& context, const Grant& lock, const Contender& waiter, const std::string& when) {
  lock.release();
  context.proxy().heal();
  waiter.await_grant(context, "the waiter wakes, whose predecessor went " + when);
  context.note("the predecessor goes {}: the waiter has the lock", when);
}

/// Releases the lock after the waiter has set its watch, and checks that the waiter gets the lock. Returns how many
/// requests the waiter needed to join the queue and set the watch.
std::uint64_t wake_a_sleeper(Context& context) {
  const Contender holder(context, context.connect());
  const Grant& lock = holder.await_grant(context);
  const Client client = context.connect_by_proxy();
  std::uint64_t not_the_waiters = client.traffic().requests;
  const Contender waiter(context, client);
  context.await("the waiter watches its predecessor", [&] {
    ++not_the_waiters;
    return is_watching(client, lock.path);
  });
  const std::uint64_t requests = client.traffic().requests - not_the_waiters;
  context.note("a waiter takes {} requests to queue and set its watch", requests);
  release_and_wake(context, lock, waiter, "after the watch is set");
  return requests;
}

/// The highest cost of any one release, summed over all clients.
struct Cost {
  std::int64_t wakeups = 0;
  std::int64_t requests = 0;
};

/// Puts every client of a ClientGroup in the queue of one lock.
class WaiterQueue {
 public:
  WaiterQueue(Context& context, const ClientGroup& group, const Acquire& acquire, const std::string& directory)
      : context_(context), group_(group) {
    const Client& observer = context.observer();
    observer.create(directory).check();
    std::map<SessionId, const Contender*> by_session;
    for (const Client& client : group.clients()) {
      by_session[client.status().session.id] = &contenders_.emplace_back(acquire, client, directory);
    }
    context.await("all have queued",
                  [&] { return observer.get(directory)->stat.num_children == std::ssize(contenders_); });
    for (const std::string& path : queue_in(observer, directory)) {
      entries_.push_back({path, by_session.at(observer.get(path)->stat.ephemeral_owner)});
    }
    await_stable();
  }
  WaiterQueue(const WaiterQueue&) = delete;
  ~WaiterQueue() { group_.close(); }

  Cost measure() {
    constexpr int releases = 5;
    Cost most;
    for (int release = 0; release < releases && entries_.size() > 1; ++release) {
      const Traffic before = group_.traffic();
      entries_.front().contender->await_grant(context_).release();
      entries_.pop_front();
      const std::uint64_t probes = await_stable();
      const Traffic after = group_.traffic();
      most.wakeups = std::max(most.wakeups, static_cast<std::int64_t>(after.events - before.events));
      most.requests = std::max(most.requests, static_cast<std::int64_t>(after.requests - before.requests - probes));
    }
    return most;
  }

 private:
  struct Entry {
    std::string path;
    const Contender* contender;
  };

  /// Waits until the first contender has the lock and every other has set its watch. Returns the number of requests
  /// that this check made, so that the caller can leave them out of the cost.
  std::uint64_t await_stable() const {
    entries_.front().contender->await_grant(context_, "the first in line has the lock");
    std::uint64_t probes = 0;
    for (std::size_t i = 1; i < entries_.size(); ++i) {
      const Contender& waiter = *entries_[i].contender;
      const auto watches = [&](const Entry& entry) {
        ++probes;
        return is_watching(waiter.client, entry.path);
      };
      context_.await("every waiter has set its watch", [&] {
        context_.require(!waiter.was_granted(), "the lock was granted to two at once");
        return watches(entries_[i - 1]) || watches(entries_.front());
      });
    }
    return probes;
  }

  const Context& context_;
  const ClientGroup& group_;
  std::deque<Contender> contenders_;
  std::deque<Entry> entries_;
};

}  // namespace

std::string fencing(Context& context) {
  context.observer().create("/ledger", "0").check();
  const Contender first(context, context.connect_by_proxy(context.settings.session_timeout));
  const Grant& old_lock = first.await_grant(context);
  context.require(write_fenced(first.client, old_lock.token), "the ledger refused its first holder");
  context.note("A has the lock, and writes to a ledger with its token {}",
               context.figure("old_token", to_int(old_lock.token)));
  const Contender second(context, context.connect());
  second.await_turn_after(context, old_lock);

  context.proxy().black_hole();
  context.note("A freezes, just before its next write");
  context.await("B has the lock", [&] { return second.was_granted(); }, first.client.status().session_timeout);
  const Grant& new_lock = second.await_grant(context);
  context.require(write_fenced(second.client, new_lock.token), "the new holder's token {} is below the old one's",
                  to_int(new_lock.token));
  context.note("A's session has expired; B has the lock, and writes with its token {}",
               context.figure("new_token", to_int(new_lock.token)));

  context.proxy().refuse();
  context.proxy().heal();
  context.await("A is back", [&] {
    const Status status = first.client.status();
    return status.state == State::connected && status.generation > 1;
  });
  context.note("A thaws, and goes on with its write");
  context.require(!write_fenced(first.client, old_lock.token), "the late write was accepted, with the token {}",
                  to_int(old_lock.token));
  context.note("the ledger refuses the token {}", to_int(old_lock.token));
  const Error guarded = first.client.multi({op::Check(old_lock.path), op::Set("/ledger", "0")}).error;
  context.require(guarded == Error::no_node, "a multi that checks the old lock ended with {}", name_of(guarded));
  context.note("the server refuses a multi that checks A's lock");
  return fmt::format("the late write was refused: its token {} is below {}", to_int(old_lock.token),
                     to_int(new_lock.token));
}

std::string lost_wakeup(Context& context) {
  context.observer().create("/lock").check();
  const std::uint64_t requests = wake_a_sleeper(context);
  const auto race = [&](std::uint64_t messages_passed, const std::string& when) {
    const Contender holder(context, context.connect());
    const Grant& lock = holder.await_grant(context);
    const Client client = context.connect_by_proxy();
    MessageStepper stepper(context);
    const Contender waiter(context, client);
    stepper.pass(messages_passed);
    release_and_wake(context, lock, waiter, when);
  };
  race(2 * requests - 1, "while the reply that confirms the watch is on its way");
  race(2 * requests - 2, "while the request that sets the watch is on its way");
  for (std::uint64_t request = requests - 1; request > 0; --request) {
    race(2 * request - 2, fmt::format("before the waiter's request {} arrives", request));
  }
  return fmt::format("the waiter got the lock in all {} orders",
                     context.figure("orders", static_cast<std::int64_t>(requests) + 2));
}

std::string herd(Context& context) {
  std::size_t size = context.settings.waiters + 1;
  const auto measure = [&](const Acquire& acquire, const std::string& name) {
    const ClientGroup group(context, size);
    size = group.clients().size();
    WaiterQueue queue(context, group, acquire, "/" + name);
    context.note("{} waiters sleep behind the holder of the {} lock", size - 1, name);
    const Cost cost = queue.measure();
    context.note("a release wakes up to {} of them, and takes up to {} requests",
                 context.figure(name + "_wakeups", cost.wakeups), context.figure(name + "_requests", cost.requests));
    return cost;
  };
  // A release needs two requests: the delete, and the next waiter's listing of the queue. Two more allow for cleanup.
  constexpr std::int64_t most_requests = 4;
  const Cost recipe = measure(context.settings.implementations.acquire, "recipe");
  const std::int64_t waiters = context.figure("waiters", static_cast<std::int64_t>(size) - 1);
  context.require(recipe.wakeups == 1, "a release woke {} of {} waiters", recipe.wakeups, waiters);
  context.require(recipe.requests <= most_requests, "a release took {} requests", recipe.requests);
  const Cost naive = measure(acquire_naively, "naive");
  return fmt::format("a release woke {} of {} waiters and took {} requests; the naive lock's woke {} and took {}",
                     recipe.wakeups, waiters, recipe.requests, naive.wakeups, naive.requests);
}

}  // namespace rookery::drills
