#pragma once

#include <future>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "rookery/recipes/mutex.hpp"
#include "unit/client/fixture.hpp"

namespace rookery::recipes {

inline std::ostream& operator<<(std::ostream& out, LockState state) { return out << name_of(state); }

}  // namespace rookery::recipes

namespace rookery::test {

using namespace recipes;
using ::testing::IsEmpty;
using ::testing::SizeIs;

/// This is usually long enough for a call to start waiting. The tests are valid even when it is not.
inline constexpr Millis briefly{40};

/// A call under way.
template <class T>
class Pending {
 public:
  Callback<T> callback() const {
    return [promise = promise_](Outcome<T> outcome) { promise->set_value(std::move(outcome)); };
  }
  bool has_ended(Millis within = {}) const { return future_.wait_for(within) == std::future_status::ready; }
  Outcome<T> outcome() {
    if (!has_ended(patience)) throw std::runtime_error("the call never ended");
    return future_.get();
  }

  Ticket ticket;

 private:
  std::shared_ptr<std::promise<Outcome<T>>> promise_ = std::make_shared<std::promise<Outcome<T>>>();
  std::future<Outcome<T>> future_ = promise_->get_future();
};

inline Pending<Lock> ask(const Lockable& lockable, Millis timeout = forever) {
  Pending<Lock> pending;
  pending.ticket = lockable.submit_acquire(pending.callback(), {}, timeout);
  return pending;
}

class LockTest : public ClientTest {
 protected:
  std::vector<std::string> nodes(const std::string& directory = "/lock") const {
    return other.get_children(directory).payload.names;
  }

  void wait_for_nodes(std::size_t count, const std::string& directory = "/lock") const {
    wait_until([&] { return nodes(directory).size() == count; });
  }

  /// Returns once the contender's node exists, so that the queue has the order of the calls.
  Pending<Lock> queue_up(const Lockable& lockable, const std::string& directory = "/lock") const {
    const std::size_t before = nodes(directory).size();
    Pending<Lock> pending = ask(lockable);
    wait_for_nodes(before + 1, directory);
    return pending;
  }

  /// Drops what a black hole holds, and lets the client connect again.
  void lose_what_is_held() {
    proxy.cut();
    proxy.heal();
  }
};

}  // namespace rookery::test
