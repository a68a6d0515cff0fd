#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "rookery/recipes/tree_cache.hpp"

namespace rookery::recipes {

namespace cache {
class ServiceRegistryImpl;
class RegistrationImpl;
}  // namespace cache

struct Instance {
  std::string address;
  std::string id;  ///< Stays the same through an expiry, and is new after a restart.
  std::string data;

  bool operator==(const Instance&) const = default;
};

struct Instances {
  std::vector<Instance> all;      ///< By address. Of those at one address, only the last to register.
  std::vector<Instance> healthy;  ///< Those of them that passed their last probe, up to `subset_size`.

  bool operator==(const Instances&) const = default;
};

struct RegistryOptions {
  /// Says whether an instance is healthy; throwing says that it is not. It has a thread of its own and may block, but
  /// needs a time limit. Without one, every instance is healthy.
  std::function<bool(const Instance&)> probe;
  Millis probe_interval{5'000};
  /// Probing stops at this many healthy instances. Each registry has its own random order, which spreads the load.
  std::size_t subset_size = std::numeric_limits<std::size_t>::max();
  /// After a disconnect, how long to keep the last list in place of an empty one, while instances register again.
  Millis empty_grace{30'000};
  std::optional<Acl> acl;  ///< For the nodes that registering makes.
  CacheOptions cache;
};

/// Keeps an instance registered, in this session and in each later one. It is move-only, withdraws when destroyed,
/// and may outlive its registry.
class Registration {
 public:
  Registration() = default;
  explicit Registration(std::shared_ptr<cache::RegistrationImpl> impl) : impl_(std::move(impl)) {}
  Registration(Registration&&) noexcept = default;
  Registration& operator=(Registration&& other) noexcept;
  ~Registration() { withdraw(); }

  /// The instance's. Empty for an empty handle.
  std::string id() const;
  /// Whether the client is connected, and has made the instance's node in this session.
  bool is_registered() const;
  /// Returns at once. The node goes as soon as the server can be told.
  void withdraw() const;

 private:
  std::shared_ptr<cache::RegistrationImpl> impl_;
};

/// The instances of one service, each an ephemeral child of `path`. Its functions are safe from any thread, and from
/// inside a listener.
class ServiceRegistry {
 public:
  /// Throws std::invalid_argument on a bad path or option.
  ServiceRegistry(Client client, std::string path, RegistryOptions options = {});
  ServiceRegistry(ServiceRegistry&&) noexcept;
  ServiceRegistry& operator=(ServiceRegistry&&) noexcept;
  /// Waits for a probe that is running.
  ~ServiceRegistry();

  /// Registers an instance, and makes `path` if it is missing. The address is any text that can be a node's name;
  /// another gives `bad_arguments`. A call that fails leaves no node behind.
  Outcome<Registration> add(const std::string& address, std::string data = {}, Millis timeout = forever) const {
    return block_on<Registration>(adding(address, std::move(data), timeout));
  }
  Ticket submit_add(const std::string& address, std::string data, Callback<Registration> callback,
                    Executor executor = {}, Millis timeout = forever) const {
    return adding(address, std::move(data), timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_add(const std::string& address, std::string data, Millis timeout, Token&& token) const {
    return async_adapt<Registration>(adding(address, std::move(data), timeout), std::forward<Token>(token));
  }

  using List = std::shared_ptr<const Instances>;

  /// Never null. While the client is cut off, the list stays and the probes go on.
  List instances() const;
  CacheStatus status() const;

  /// Waits until an instance is healthy. Gives `operation_timeout`, `cancelled` or `closed` otherwise.
  Outcome<List> wait(Millis timeout = forever) const { return block_on<List>(waiting(timeout)); }
  Ticket submit_wait(Callback<List> callback, Executor executor = {}, Millis timeout = forever) const {
    return waiting(timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_wait(Millis timeout, Token&& token) const {
    return async_adapt<List>(waiting(timeout), std::forward<Token>(token));
  }

  /// Calls `listener` with the first list and each different one, as `TreeCache::listen` does. One that falls behind
  /// skips to the newest.
  Subscription listen(Function<const List&> listener, Executor executor = {}) const;

 private:
  Start<Registration> adding(const std::string& address, std::string data, Millis timeout) const;
  Start<List> waiting(Millis timeout) const;

  std::unique_ptr<cache::ServiceRegistryImpl> impl_;
};

}  // namespace rookery::recipes
