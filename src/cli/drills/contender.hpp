#pragma once

#include <future>
#include <string>
#include <utility>

#include "cli/drills/context.hpp"

namespace rookery::drills {

/// Acquires a lock on a thread of its own. The destructor closes the client, which ends a wait for the lock.
class Contender {
 public:
  Contender(const Acquire& acquire, Client own, const std::string& directory)
      : client(std::move(own)), grant_(std::async(std::launch::async, acquire, client, directory)) {}
  Contender(const Context& context, Client own, const std::string& directory = "/lock")
      : Contender(context.settings.implementations.acquire, std::move(own), directory) {}
  Contender(const Contender&) = delete;
  ~Contender() { client.close(); }

  /// Whether the lock has been granted. Throws if the attempt to acquire it has failed.
  bool was_granted() const {
    if (grant_.wait_for(Millis(0)) != std::future_status::ready) return false;
    grant_.get();
    return true;
  }

  const Grant& await_grant(const Context& context, std::string_view what = "a free lock is granted") const {
    context.await(what, [this] { return was_granted(); });
    return grant_.get();
  }

  /// Waits until this contender is watching the node of `holder`. Fails the drill if it gets the lock instead.
  void await_turn_after(const Context& context, const Grant& holder) const {
    context.await("the rival watches the holder", [&] { return was_granted() || is_watching(client, holder.path); });
    context.require(!was_granted(), "the lock was granted to two at once");
  }

  const Client client;

 private:
  std::shared_future<Grant> grant_;
};

}  // namespace rookery::drills
