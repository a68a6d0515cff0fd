#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "rookery/client.hpp"
#include "rookery/recipes/start.hpp"

namespace rookery::recipes {

/// An atomic 64-bit number, stored as by Curator's DistributedAtomicLong. A missing or empty node counts as zero, and
/// one that holds anything else than eight bytes gives `bad_data`.
///
/// A change takes effect once even if its reply is lost. Only when the call or the session ends before that could be
/// looked up does it give `outcome_unknown`; after any other error nothing has changed.
class Counter {
 public:
  using Value = std::int64_t;

  /// Throws std::invalid_argument on a bad path.
  Counter(Client client, std::string path, std::optional<Acl> acl = {});

  /// Sees every change that was acknowledged before, to anyone.
  Outcome<Value> get(Millis timeout = forever) const { return block_on<Value>(getting(timeout)); }
  Ticket submit_get(Callback<Value> callback, Executor executor = {}, Millis timeout = forever) const {
    return getting(timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_get(Millis timeout, Token&& token) const {
    return async_adapt<Value>(getting(timeout), std::forward<Token>(token));
  }

  /// Gives the new value, or `bad_arguments` if that would overflow.
  Outcome<Value> add(Value delta, Millis timeout = forever) const { return block_on<Value>(adding(delta, timeout)); }
  Ticket submit_add(Value delta, Callback<Value> callback, Executor executor = {}, Millis timeout = forever) const {
    return adding(delta, timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_add(Value delta, Millis timeout, Token&& token) const {
    return async_adapt<Value>(adding(delta, timeout), std::forward<Token>(token));
  }

  /// Gives `desired`; or `bad_version`, with the value that it found in place of `expected` as the payload.
  Outcome<Value> compare_and_set(Value expected, Value desired, Millis timeout = forever) const {
    return block_on<Value>(setting(expected, desired, timeout));
  }
  Ticket submit_compare_and_set(Value expected, Value desired, Callback<Value> callback, Executor executor = {},
                                Millis timeout = forever) const {
    return setting(expected, desired, timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_compare_and_set(Value expected, Value desired, Millis timeout, Token&& token) const {
    return async_adapt<Value>(setting(expected, desired, timeout), std::forward<Token>(token));
  }

 private:
  Start<Value> getting(Millis timeout) const;
  Start<Value> adding(Value delta, Millis timeout) const;
  Start<Value> setting(Value expected, Value desired, Millis timeout) const;

  Client client_;
  std::string path_;
  std::optional<Acl> acl_;
};

}  // namespace rookery::recipes
