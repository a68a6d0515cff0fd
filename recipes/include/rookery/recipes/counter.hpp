#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "rookery/client.hpp"
#include "rookery/recipes/start.hpp"

namespace rookery::recipes {

/// An atomic 64-bit counter, stored in the format of Curator's DistributedAtomicLong. A missing or empty node counts as
/// zero. If the node holds any other size than eight bytes, calls fail with `bad_data`. Any thread may call its
/// functions.
///
/// A change takes effect exactly once, even if its reply is lost, because the counter then checks whether it was
/// applied. A call fails with `outcome_unknown` only if the call or the session ends before that check. After any other
/// error, the counter is unchanged.
class Counter {
 public:
  using Value = std::int64_t;

  /// Throws std::invalid_argument on a bad path.
  Counter(Client client, std::string path, std::optional<Acl> acl = {});

  /// Returns the value, which includes every change that was acknowledged to any client before the call.
  Outcome<Value> get(Millis timeout = forever) const { return block_on<Value>(getting(timeout)); }
  Ticket submit_get(Callback<Value> callback, Executor executor = {}, Millis timeout = forever) const {
    return getting(timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_get(Millis timeout, Token&& token) const {
    return async_adapt<Value>(getting(timeout), std::forward<Token>(token));
  }

  /// Adds `delta` and returns the new value. Fails with `bad_arguments` if the sum would overflow.
  Outcome<Value> add(Value delta, Millis timeout = forever) const { return block_on<Value>(adding(delta, timeout)); }
  Ticket submit_add(Value delta, Callback<Value> callback, Executor executor = {}, Millis timeout = forever) const {
    return adding(delta, timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_add(Value delta, Millis timeout, Token&& token) const {
    return async_adapt<Value>(adding(delta, timeout), std::forward<Token>(token));
  }

  /// Stores and returns `desired` if the value is `expected`. Otherwise it fails with `bad_version`, and the payload is
  /// the value that it found.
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
