#include "rookery/recipes/config.hpp"

#include <exception>

#include "cache/tree_cache_impl.hpp"
#include "nodes.hpp"

namespace rookery::recipes::detail {
namespace {

struct ParseResult {
  std::shared_ptr<const void> parsed;
  std::string problem;
};

ParseResult try_parse(const AnyConfig::Parse& parse, std::string_view text) {
  try {
    return {.parsed = parse(text)};
  } catch (const std::exception& refusal) {
    return {.problem = refusal.what()};
  } catch (...) {
    return {.problem = "the parser threw something that is no std::exception"};
  }
}

bool has_same_data(const Stat& left, const Stat& right) {
  return left.czxid == right.czxid && left.mzxid == right.mzxid && left.mtime == right.mtime;
}

Co<Stat> make(Job& job, const op::Set& change) {
  const op::Create create(change.path, change.data);
  const auto created = co_await create_with_parents(job, create);
  co_return {created.error == Error::node_exists ? Error::bad_version : created.error, created.payload.stat};
}

/// Makes the change only if the node has `czxid`. A server without that check gets the plain write.
Co<Stat> set_if_same_node(Job& job, const op::Set& change, Zxid czxid) {
  // The multi is larger than the plain write, so it could exceed the size limit even where it would not be used.
  if (job.client().status().features.czxid) {
    const op::Multi guarded({op::CheckCzxid(change.path, czxid), change});
    const auto results = co_await job.call(guarded);
    if (results) co_return {Error::ok, results.payload.back().stat};
    if (results.error != Error::unsupported) co_return {results.error};
  }
  const auto written = co_await job.call(change);
  co_return {written.error, written.payload};
}

/// A version does not identify a node, because it restarts at zero if the node is deleted and created again. So this
/// first reads the node and compares its zxids. Where the server can, the write then checks the czxid once more, which
/// covers the time between the read and the write.
Co<Stat> replace(Job& job, const op::Set& change, const Stat& read) {
  const op::Exists look(change.path);
  const auto found = co_await read_latest(job, look);
  if (!found) co_return {found.error};
  if (!found.payload || !has_same_data(*found.payload, read)) co_return {Error::bad_version};
  const auto written = co_await set_if_same_node(job, change, read.czxid);
  co_return {written.error == Error::no_node ? Error::bad_version : written.error, written.payload};
}

Co<Stat> refuse() { co_return {Error::bad_arguments}; }

}  // namespace

class AnyConfig::Impl {
 public:
  Impl(Client client, std::string path, Parse parser, const CacheOptions& options)
      : parse(std::move(parser)), tree(std::move(client), std::move(path), Scope::node, options) {
    updates_ =
        tree.listen([this](const CacheUpdate& update) { on_update(update.snapshot.find(tree.root)); }, run_inline);
  }

  ~Impl() {
    tree.stop();
    cancel_waits_and_listeners(ready, listeners);
  }

  Value current() const {
    const std::lock_guard lock(mutex_);
    return current_;
  }

  ConfigStatus status() const {
    std::unique_lock lock(mutex_);
    ConfigStatus status = status_;
    lock.unlock();
    status.cache = tree.status();
    listeners.report(status.cache);
    return status;
  }

  const Parse parse;
  cache::TreeCacheImpl tree;
  cache::ReadySignal<Value> ready;
  cache::Listeners<Value> listeners{tree.client, tree.worker, tree.options.max_queued_updates};

 private:
  void on_update(const CachedNode* node) {
    if (node == nullptr) {
      const std::lock_guard lock(mutex_);
      status_.newest = {};
      status_.problem = "there is no readable node " + tree.root;
      return;
    }
    if (has_same_data(node->stat, status_.newest) && status_.newest != Stat{}) return;
    {
      const std::lock_guard lock(mutex_);
      const bool is_same_node = status_.newest != Stat{} && node->stat.czxid == status_.newest.czxid;
      status_.versions_behind += node->stat.version - (is_same_node ? status_.newest.version : -1);
      status_.newest = node->stat;
    }

    ParseResult result = try_parse(parse, node->data);
    const Value next{std::move(result.parsed), node->stat};
    const Value previous = current_;  // This copy keeps the user's destructor from running under the lock.
    {
      const std::lock_guard lock(mutex_);
      status_.problem = std::move(result.problem);
      if (!next.parsed) {
        ++status_.validation_failures;
        return;
      }
      status_.versions_behind = 0;
      current_ = next;
    }
    listeners.notify(next);
    ready.set({.payload = next, .zxid = node->stat.mzxid, .generation = node->generation});
  }

  /// Guards the next two fields. Only the cache's thread writes them, so that thread reads them without the lock.
  mutable std::mutex mutex_;
  Value current_;
  ConfigStatus status_;
  Subscription updates_;
};

AnyConfig::AnyConfig(Client client, std::string path, Parse parse, const CacheOptions& options)
    : impl_(std::make_unique<Impl>(std::move(client), std::move(path), std::move(parse), options)) {}
AnyConfig::AnyConfig(AnyConfig&&) noexcept = default;
AnyConfig& AnyConfig::operator=(AnyConfig&&) noexcept = default;
AnyConfig::~AnyConfig() = default;

AnyConfig::Value AnyConfig::current() const { return impl_->current(); }

ConfigStatus AnyConfig::status() const { return impl_->status(); }

Start<AnyConfig::Value> AnyConfig::waiting(Millis timeout) const {
  return impl_->ready.waiting(impl_->tree.client, timeout);
}

Start<Stat> AnyConfig::publishing(std::string text, const Stat& read, Millis timeout) const {
  const bool is_valid = try_parse(impl_->parse, text).parsed != nullptr;
  const op::Set change(impl_->tree.root, std::move(text), read.version);
  return make_start<Stat>(impl_->tree.client, timeout, [is_valid, change, read](Job& job) {
    if (!is_valid) return refuse();
    return read == Stat{} ? make(job, change) : replace(job, change, read);
  });
}

Subscription AnyConfig::listen(Function<const Value&> listener, Executor executor) const {
  return impl_->listeners.add(
      [listener = std::move(listener)](const Value& value, bool /*is_resync*/) { listener(value); },
      std::move(executor));
}

}  // namespace rookery::recipes::detail
