#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "rookery/recipes/tree_cache.hpp"

namespace rookery::recipes {

/// A valid version of a configuration. Before the first one the value is null and the Stat is all zeros.
template <class T>
struct Versioned {
  std::shared_ptr<const T> value;
  Stat stat;

  explicit operator bool() const { return value != nullptr; }
  const T& operator*() const { return *value; }
  const T* operator->() const { return value.get(); }
};

struct ConfigStatus {
  CacheStatus cache;
  Stat newest;  ///< The Stat of the server's latest version, valid or not. All zeros if there is no node.
  std::int64_t versions_behind = 0;  ///< How many versions the server has had since the one in effect.
  std::uint64_t validation_failures = 0;
  /// Why the latest version is not in effect: the parser's message, or that the node is missing.
  std::string problem;
};

namespace detail {

/// The part of Config that does not depend on the type of the value.
class AnyConfig {
 public:
  struct Value {
    std::shared_ptr<const void> parsed;
    Stat stat;
  };
  using Parse = std::function<std::shared_ptr<const void>(std::string_view)>;

  AnyConfig(Client client, std::string path, Parse parse, const CacheOptions& options);
  AnyConfig(AnyConfig&&) noexcept;
  AnyConfig& operator=(AnyConfig&&) noexcept;
  ~AnyConfig();

  Value current() const;
  ConfigStatus status() const;
  Start<Value> waiting(Millis timeout) const;
  Start<Stat> publishing(std::string text, const Stat& read, Millis timeout) const;
  Subscription listen(Function<const Value&> listener, Executor executor) const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace detail

/// The latest valid version of one node's data, parsed into a T. That version stays in effect while the node is
/// invalid, deleted or unreachable. Any thread may call its functions, even from inside a listener.
template <class T>
class Config {
 public:
  /// `parse` rejects a version by throwing an exception that says why. It is called on the cache's thread and on
  /// threads that call `publish`, so it must be thread-safe. Throws std::invalid_argument on a bad path or option.
  Config(Client client, std::string path, std::function<T(std::string_view)> parse, const CacheOptions& options = {})
      : any_(
            std::move(client), std::move(path),
            [parse = std::move(parse)](std::string_view text) { return std::make_shared<const T>(parse(text)); },
            options) {}

  Versioned<T> current() const { return typed(any_.current()); }
  ConfigStatus status() const { return any_.status(); }

  /// Waits until there is a valid version. Fails with `operation_timeout`, `cancelled` or `closed`.
  Outcome<Versioned<T>> wait(Millis timeout = forever) const { return block_on<Versioned<T>>(waiting(timeout)); }
  Ticket submit_wait(Callback<Versioned<T>> callback, Executor executor = {}, Millis timeout = forever) const {
    return waiting(timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_wait(Millis timeout, Token&& token) const {
    return async_adapt<Versioned<T>>(waiting(timeout), std::forward<Token>(token));
  }

  /// Writes `text` if the node is still at the version `read`. Pass `current().stat`, or `status().newest` to replace
  /// an invalid version, or a Stat of zeros to create the node.
  ///
  /// Fails with `bad_version` if someone else wrote first, and with `bad_arguments` if `parse` rejects the text. After
  /// `outcome_unknown` it is safe to repeat the call, because it cannot write twice.
  Outcome<Stat> publish(std::string text, const Stat& read, Millis timeout = forever) const {
    return block_on<Stat>(any_.publishing(std::move(text), read, timeout));
  }
  Ticket submit_publish(std::string text, const Stat& read, Callback<Stat> callback, Executor executor = {},
                        Millis timeout = forever) const {
    return any_.publishing(std::move(text), read, timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_publish(std::string text, const Stat& read, Millis timeout, Token&& token) const {
    return async_adapt<Stat>(any_.publishing(std::move(text), read, timeout), std::forward<Token>(token));
  }

  /// Calls `listener` with the version in effect and with each later one, under the rules of `TreeCache::listen`. A
  /// listener that falls behind skips to the newest version.
  Subscription listen(Function<const Versioned<T>&> listener, Executor executor = {}) const {
    return any_.listen([listener = std::move(listener)](const Value& value) { listener(typed(value)); },
                       std::move(executor));
  }

 private:
  using Value = detail::AnyConfig::Value;

  static Versioned<T> typed(const Value& value) {
    return {std::static_pointer_cast<const T>(value.parsed), value.stat};
  }

  Start<Versioned<T>> waiting(Millis timeout) const {
    return [start = any_.waiting(timeout)](Callback<Versioned<T>> callback, Executor executor) {
      auto convert = [callback = std::move(callback)](const Outcome<Value>& got) {
        callback({got.error, typed(got.payload), got.zxid, got.generation});
      };
      return start(std::move(convert), std::move(executor));
    };
  }

  detail::AnyConfig any_;
};

}  // namespace rookery::recipes
