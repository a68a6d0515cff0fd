#pragma once

// A Source fills a cache from the server, and SourceContext is what it may use of that cache. Everything here runs on
// the cache's worker thread.

#include <cstdint>
#include <memory>
#include <string>

#include "cache/snapshot_builder.hpp"
#include "cache/worker.hpp"
#include "rookery/recipes/tree_cache.hpp"

namespace rookery::recipes::cache {

class SourceContext {
 public:
  using Counter = std::uint64_t CacheStatus::*;

  /// Publishes `draft`, which has every change up to `zxid`, as the new snapshot.
  virtual void publish(Zxid zxid, bool has_caught_up) = 0;
  /// Pauses the source after an error. The cache resumes it after a backoff, or when the client reconnects.
  virtual void fail(Error error) = 0;
  virtual void note_server_zxid(Zxid zxid) = 0;
  /// Records the duration of a load that has finished and is about to be published.
  virtual void note_load(Clock::time_point began) = 0;
  virtual void count(Counter counter, std::uint64_t more) = 0;

  /// How long to wait before a load. The first load starts at once, and a rebuild after a random delay.
  Millis load_delay() const { return draft.view().is_loaded() ? random_part(options.rebuild_jitter) : Millis(0); }

  /// Puts `node` into the builder, and returns whether that changed anything.
  bool put(SnapshotBuilder& into, CachedNode node) {
    const SnapshotBuilder::Put result = into.put(std::move(node));
    if (result == SnapshotBuilder::Put::older) count(&CacheStatus::discarded, 1);
    return result == SnapshotBuilder::Put::changed;
  }

  const Client client;
  const std::string root;
  const Scope scope;
  const CacheOptions options;
  Worker worker;
  /// The next snapshot, which readers do not see until `publish`.
  SnapshotBuilder draft;

 protected:
  SourceContext(Client of, std::string path, Scope extent, const CacheOptions& how)
      : client(std::move(of)), root(std::move(path)), scope(extent), options(how) {}
  ~SourceContext() = default;
};

class Source {
 public:
  virtual ~Source() = default;

  /// Starts or resumes after the client has connected, and returns the mechanism that the source uses. The cache has
  /// caught up once it has every change up to `target`.
  virtual CacheSource resume(const Status& status, Zxid target) = 0;
  /// Abandons all requests and loads in progress.
  virtual void pause() = 0;
  /// Starts to compare the draft with the server's tree and to repair differences, unless such an audit is already
  /// running. It is called only while the cache is synchronised.
  virtual void audit() = 0;
};

std::unique_ptr<Source> make_stream_source(SourceContext& context);
std::unique_ptr<Source> make_watch_source(SourceContext& context);

/// Submits requests in one session, and runs their callbacks on the worker. Replies that arrive after this object is
/// destroyed are discarded.
class RequestScope {
 public:
  RequestScope(SourceContext& context, Generation generation)
      : context_(context), client_(context.client.in_session(generation)) {}
  RequestScope(const RequestScope&) = delete;

  template <Operation Op, class Then>
  void submit(const Op& operation, Then then) const {
    auto arrive = [&context = context_, life = std::weak_ptr(life_),
                   then = std::move(then)](Outcome<typename Op::Reply> outcome) mutable {
      if (!life.expired()) return then(std::move(outcome));
      if (outcome) context.count(&CacheStatus::discarded, 1);
    };
    client_.submit(operation, std::move(arrive), context_.worker.executor());
  }

 private:
  SourceContext& context_;
  Client client_;
  std::shared_ptr<Done> life_ = std::make_shared<Done>();
};

}  // namespace rookery::recipes::cache
