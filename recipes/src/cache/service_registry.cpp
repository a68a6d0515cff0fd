#include "rookery/recipes/service_registry.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <set>
#include <stdexcept>

#include "cache/registration.hpp"
#include "cache/tree_cache_impl.hpp"

namespace rookery::recipes {
namespace cache {
namespace {

using List = ServiceRegistry::List;
using Key = std::pair<std::string, std::string>;

Key key_of(const Instance& instance) { return {instance.address, instance.id}; }

RegistryOptions checked(RegistryOptions options) {
  if (options.probe_interval <= Millis(0) || options.subset_size == 0 || options.empty_grace < Millis(0)) {
    throw std::invalid_argument("probe_interval and subset_size must be positive, and empty_grace not negative");
  }
  return options;
}

/// Keeps only the newest node for each address, because a restarted instance's old node stays until its session
/// expires.
std::vector<Instance> newest_by_address(std::vector<const CachedNode*> nodes) {
  std::ranges::sort(nodes, {}, [](const CachedNode* node) { return node->stat.czxid; });
  std::map<std::string, Instance> newest;
  for (const CachedNode* node : nodes) {
    const Instance instance = instance_of(*node);
    newest[instance.address] = instance;
  }
  std::vector<Instance> instances;
  instances.reserve(newest.size());
  for (auto& [address, instance] : newest) instances.push_back(std::move(instance));
  return instances;
}

/// Probes the candidates in order until `subset_size` of them are healthy. A new candidate is probed at once, and the
/// probes are repeated every `probe_interval`.
class Prober {
 public:
  /// `report` is called on the prober's thread when an instance becomes healthy or stops being healthy.
  Prober(const RegistryOptions& options, std::function<void(Key, bool)> report)
      : options_(options), report_(std::move(report)) {
    worker_.post([this] { probe_again(); });
  }

  ~Prober() {
    is_stopping_ = true;
    worker_.stop();
  }

  void offer(std::vector<Instance> candidates) {
    const std::lock_guard lock(mutex_);
    const bool is_round_posted = offered_.has_value();
    offered_ = std::move(candidates);
    if (!is_round_posted) worker_.post([this] { probe_candidates(false); });
  }

 private:
  void probe_again() {
    probe_candidates(true);
    next_round_.set(options_.probe_interval, [this] { probe_again(); });
  }

  void probe_candidates(bool repeats_probes) {
    if (const std::lock_guard lock(mutex_); offered_) candidates_ = *std::exchange(offered_, {});
    std::map<Key, bool> earlier = std::exchange(probe_results_, {});
    std::size_t healthy = 0;
    for (const Instance& instance : candidates_) {
      if (healthy == options_.subset_size || is_stopping_) break;
      const auto known = earlier.extract(key_of(instance));
      const bool had_passed = known && known.mapped();
      const bool has_passed = known && !repeats_probes ? had_passed : passes(instance);
      probe_results_[key_of(instance)] = has_passed;
      if (has_passed != had_passed) report_(key_of(instance), has_passed);
      if (has_passed) ++healthy;
    }
    for (const auto& [key, had_passed] : earlier) {
      if (had_passed && !is_stopping_) report_(key, false);
    }
  }

  bool passes(const Instance& instance) const {
    try {
      return options_.probe(instance);
    } catch (...) {
      return false;
    }
  }

  const RegistryOptions& options_;
  std::function<void(Key, bool)> report_;
  std::mutex mutex_;
  std::optional<std::vector<Instance>> offered_;
  std::atomic<bool> is_stopping_ = false;

  std::vector<Instance> candidates_;
  std::map<Key, bool> probe_results_;
  Worker worker_;
  Timer next_round_{worker_};
};

}  // namespace

/// The implementation of ServiceRegistry. It builds the lists of instances from a cache of the service's directory. Its
/// private functions run on the cache's thread.
class ServiceRegistryImpl {
 public:
  ServiceRegistryImpl(Client client, std::string path, RegistryOptions how)
      : options(checked(std::move(how))), tree(std::move(client), std::move(path), Scope::children, options.cache) {
    if (options.probe) {
      prober_.emplace(options, [this](Key key, bool is_healthy) {
        tree.worker.post([this, key = std::move(key), is_healthy] { note_health(key, is_healthy); });
      });
    }
    updates_ = tree.listen([this](const CacheUpdate& update) { on_update(update); }, run_inline);
  }

  ~ServiceRegistryImpl() {
    tree.stop();
    cancel_waits_and_listeners(ready, listeners);
  }

  List list() const {
    const std::lock_guard lock(mutex_);
    return list_;
  }

  const RegistryOptions options;
  TreeCacheImpl tree;
  ReadySignal<List> ready;
  Listeners<List> listeners{tree.client, tree.worker, tree.options.max_queued_updates};

 private:
  void on_update(const CacheUpdate& update) {
    const bool was_stale = std::exchange(is_stale_, update.state == CacheState::stale);
    if (is_stale_) {
      grace_.cancel();
    } else if (was_stale && update.previous.is_loaded()) {
      grace_.set(options.empty_grace, [this] { list_nodes(); });
    }
    list_nodes();
  }

  void list_nodes() {
    // Keep the last list in place of an empty one during an outage and for `empty_grace` after it. All sessions may
    // have expired although every instance is running.
    const Snapshot nodes = tree.snapshot();
    if (nodes.size() == 0 && !all_.empty() && (is_stale_ || grace_.is_set())) return;
    all_ = newest_by_address(nodes.children(tree.root));
    preferred_ = all_;
    // Sorting by a salted hash keeps this registry's subset stable when other instances join and leave.
    std::ranges::sort(preferred_, {},
                      [this](const Instance& instance) { return std::hash<std::string>()(salt_ + instance.address); });
    if (prober_) prober_->offer(preferred_);
    publish();
  }

  void note_health(const Key& key, bool is_healthy) {
    if (is_healthy) {
      passing_.insert(key);
    } else {
      passing_.erase(key);
    }
    publishing_.trigger();
  }

  void publish() {
    Instances next{.all = all_};
    for (const Instance& instance : preferred_) {
      if (next.healthy.size() == options.subset_size) break;
      if (!prober_ || passing_.contains(key_of(instance))) next.healthy.push_back(instance);
    }
    std::ranges::sort(next.healthy, {}, &Instance::address);
    if (has_published_ && next == *list_) return;
    has_published_ = true;

    const List published = std::make_shared<const Instances>(std::move(next));
    if (published->healthy.empty()) ready.reset();
    {
      const std::lock_guard lock(mutex_);
      list_ = published;
    }
    listeners.notify(published);
    if (!published->healthy.empty()) ready.set({.payload = published});
  }

  const std::string salt_ = std::to_string(std::random_device()());
  std::vector<Instance> all_;
  std::vector<Instance> preferred_;  ///< The instances of `all_`, in this registry's own random order.
  std::set<Key> passing_;
  bool is_stale_ = false;
  bool has_published_ = false;
  Timer grace_{tree.worker};
  Throttle publishing_{tree.worker, options.cache.window, [this] { publish(); }};

  mutable std::mutex mutex_;
  List list_ = std::make_shared<const Instances>();

  std::optional<Prober> prober_;
  Subscription updates_;
};

}  // namespace cache

ServiceRegistry::ServiceRegistry(Client client, std::string path, RegistryOptions options)
    : impl_(std::make_unique<cache::ServiceRegistryImpl>(std::move(client), std::move(path), std::move(options))) {}
ServiceRegistry::ServiceRegistry(ServiceRegistry&&) noexcept = default;
ServiceRegistry& ServiceRegistry::operator=(ServiceRegistry&&) noexcept = default;
ServiceRegistry::~ServiceRegistry() = default;

ServiceRegistry::List ServiceRegistry::instances() const { return impl_->list(); }

CacheStatus ServiceRegistry::status() const {
  CacheStatus status = impl_->tree.status();
  impl_->listeners.report(status);
  return status;
}

Subscription ServiceRegistry::listen(Function<const List&> listener, Executor executor) const {
  return impl_->listeners.add(
      [listener = std::move(listener)](const List& list, bool /*is_resync*/) { listener(list); }, std::move(executor));
}

Start<Registration> ServiceRegistry::adding(const std::string& address, std::string data, Millis timeout) const {
  const cache::TreeCacheImpl& tree = impl_->tree;
  return cache::registering(tree.client, tree.root, address, std::move(data), impl_->options.acl, timeout);
}

Start<ServiceRegistry::List> ServiceRegistry::waiting(Millis timeout) const {
  return impl_->ready.waiting(impl_->tree.client, timeout);
}

}  // namespace rookery::recipes
