#pragma once

#include <optional>
#include <string>
#include <utility>

#include "rookery/client.hpp"
#include "rookery/recipes/start.hpp"

namespace rookery::recipes {

/// Holds waiters back for as long as a persistent node exists, like Curator's DistributedBarrier.
class Barrier {
 public:
  /// Throws std::invalid_argument on a bad path.
  Barrier(Client client, std::string path, std::optional<Acl> acl = {});

  /// Puts the barrier up, unless it is. It stays up when this session ends.
  Outcome<Done> raise(Millis timeout = forever) const { return block_on<Done>(raising(timeout)); }
  Ticket submit_raise(Callback<Done> callback, Executor executor = {}, Millis timeout = forever) const {
    return raising(timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_raise(Millis timeout, Token&& token) const {
    return async_adapt<Done>(raising(timeout), std::forward<Token>(token));
  }

  /// Takes it down, if it is up.
  Outcome<Done> lower(Millis timeout = forever) const { return block_on<Done>(lowering(timeout)); }
  Ticket submit_lower(Callback<Done> callback, Executor executor = {}, Millis timeout = forever) const {
    return lowering(timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_lower(Millis timeout, Token&& token) const {
    return async_adapt<Done>(lowering(timeout), std::forward<Token>(token));
  }

  /// Waits until it is down, or has been: a waiter also passes if the barrier went up again before it could look.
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
