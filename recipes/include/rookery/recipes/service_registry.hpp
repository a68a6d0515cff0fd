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
  std::string id;  ///< Survives an expiry of the session, but is new after a restart of the instance.
  std::string data;

  bool operator==(const Instance&) const = default;
};

struct Instances {
  /// Sorted by address. If several share an address, only the last to register is listed.
  std::vector<Instance> all;
  std::vector<Instance> healthy;  ///< Up to `subset_size` of the instances that passed their last probe.

  bool operator==(const Instances&) const = default;
};

struct RegistryOptions {
  /// Returns whether an instance is healthy. An exception counts as unhealthy. The probe runs on a thread of its own
  /// and may block, but it must enforce its own timeout. If there is no probe, every instance counts as healthy.
  std::function<bool(const Instance&)> probe;
  Millis probe_interval{5'000};
  /// Probing stops at this many healthy instances. Each registry has its own random order, which spreads the load.
  std::size_t subset_size = std::numeric_limits<std::size_t>::max();
  /// After a reconnect, how long to keep the last list in place of an empty one, so that instances can register again.
  Millis empty_grace{30'000};
  std::optional<Acl> acl;  ///< The ACL of the nodes that `add` creates.
  CacheOptions cache;
};

/// Keeps an instance registered, in this session and in each later one. The handle is move-only, and may outlive its
/// registry. Its destructor withdraws the instance.
class Registration {
 public:
  Registration() = default;
  explicit Registration(std::shared_ptr<cache::RegistrationImpl> impl) : impl_(std::move(impl)) {}
  Registration(Registration&&) noexcept = default;
  Registration& operator=(Registration&& other) noexcept;
  ~Registration() { withdraw(); }

  /// The instance's id. Empty for an empty handle.
  std::string id() const;
  /// Whether the client is connected, and has made the instance's node in this session.
  bool is_registered() const;
  /// Withdraws the instance, and returns at once. The node is deleted as soon as a server can be reached.
  void withdraw() const;

 private:
  std::shared_ptr<cache::RegistrationImpl> impl_;
};

/// The instances of one service, each of which is an ephemeral child of `path`. Any thread may call its functions, even
/// from inside a listener.
class ServiceRegistry {
 public:
  /// Throws std::invalid_argument on a bad path or option.
  ServiceRegistry(Client client, std::string path, RegistryOptions options = {});
  ServiceRegistry(ServiceRegistry&&) noexcept;
  ServiceRegistry& operator=(ServiceRegistry&&) noexcept;
  /// Waits for a probe that is running.
  ~ServiceRegistry();

  /// Registers an instance, and creates `path` if it is missing. Fails with `bad_arguments` unless `address` is valid
  /// as the name of a node. A call that fails leaves no node behind.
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

  /// Never returns null. While the client is disconnected, the last list stays in effect and the probes continue.
  List instances() const;
  CacheStatus status() const;

  /// Waits until at least one instance is healthy. Fails with `operation_timeout`, `cancelled` or `closed`.
  Outcome<List> wait(Millis timeout = forever) const { return block_on<List>(waiting(timeout)); }
  Ticket submit_wait(Callback<List> callback, Executor executor = {}, Millis timeout = forever) const {
    return waiting(timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_wait(Millis timeout, Token&& token) const {
    return async_adapt<List>(waiting(timeout), std::forward<Token>(token));
  }

  /// Calls `listener` with the first list and after each change, under the rules of `TreeCache::listen`. A listener
  /// that falls behind skips to the newest list.
  Subscription listen(Function<const List&> listener, Executor executor = {}) const;

 private:
  Start<Registration> adding(const std::string& address, std::string data, Millis timeout) const;
  Start<List> waiting(Millis timeout) const;

  std::unique_ptr<cache::ServiceRegistryImpl> impl_;
};

}  // namespace rookery::recipes
