#pragma once

#include <optional>
#include <string>
#include <utility>

#include "rookery/client.hpp"
#include "rookery/recipes/start.hpp"

namespace rookery::recipes {

/// Blocks waiters for as long as a persistent node exists, like Curator's DistributedBarrier. Any thread may call its
/// functions. start.hpp describes their three forms and their timeouts.
class Barrier {
 public:
  /// Throws std::invalid_argument on a bad path.
  Barrier(Client client, std::string path, std::optional<Acl> acl = {});

  /// Raises the barrier by creating its node, and succeeds if it is already raised. It stays raised after this session
  /// ends.
  Outcome<Done> raise(Millis timeout = forever) const { return block_on<Done>(raising(timeout)); }
  Ticket submit_raise(Callback<Done> callback, Executor executor = {}, Millis timeout = forever) const {
    return raising(timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_raise(Millis timeout, Token&& token) const {
    return async_adapt<Done>(raising(timeout), std::forward<Token>(token));
  }

  /// Lowers the barrier by deleting its node, and succeeds if it is already lowered.
  Outcome<Done> lower(Millis timeout = forever) const { return block_on<Done>(lowering(timeout)); }
  Ticket submit_lower(Callback<Done> callback, Executor executor = {}, Millis timeout = forever) const {
    return lowering(timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_lower(Millis timeout, Token&& token) const {
    return async_adapt<Done>(lowering(timeout), std::forward<Token>(token));
  }

  /// Waits until the barrier is lowered. The waiter passes even if the barrier is raised again before the waiter sees
  /// it lowered.
  Outcome<Done> wait(Millis timeout = forever) const { return block_on<Done>(waiting(timeout)); }
  Ticket submit_wait(Callback<Done> callback, Executor executor = {}, Millis timeout = forever) const {
    return waiting(timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_wait(Millis timeout, Token&& token) const {
    return async_adapt<Done>(waiting(timeout), std::forward<Token>(token));
  }

 private:
  Start<Done> raising(Millis timeout) const;
  Start<Done> lowering(Millis timeout) const;
  Start<Done> waiting(Millis timeout) const;

  Client client_;
  std::string path_;
  std::optional<Acl> acl_;
};

}  // namespace rookery::recipes
