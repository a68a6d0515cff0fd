#pragma once

#include <optional>
#include <string>
#include <utility>

#include "rookery/recipes/mutex.hpp"

namespace rookery::recipes {

struct Leader {
  std::string id;
  Zxid token{};  ///< The fencing token of the leader's Lock.
};

/// A mutex whose holder others can look up. `acquire` enters the election under `id`, and returns once this client
/// leads. Releasing the lock resigns. It can share a path with Curator's LeaderLatch.
class LeaderElection : public Lockable {
 public:
  LeaderElection(Client client, std::string path, std::string id = {}, std::optional<Acl> acl = {});

  /// Waits until there is a leader whose token is above `after`, without entering the election. To follow changes of
  /// leader, pass the previous leader's token. A leader that comes and goes between two calls may be missed.
  Outcome<Leader> wait_for_leader(Zxid after = {}, Millis timeout = forever) const {
    return block_on<Leader>(observing(after, timeout));
  }
  Ticket submit_wait_for_leader(Zxid after, Callback<Leader> callback, Executor executor = {},
                                Millis timeout = forever) const {
    return observing(after, timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_wait_for_leader(Zxid after, Millis timeout, Token&& token) const {
    return async_adapt<Leader>(observing(after, timeout), std::forward<Token>(token));
  }

 private:
  Start<Leader> observing(Zxid after, Millis timeout) const;
};

}  // namespace rookery::recipes
