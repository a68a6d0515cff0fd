#pragma once

// What feeds a cache, and what it may ask of that cache. All of it runs on the cache's worker.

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

  /// Shows the draft, which has every change up to `zxid`.
  virtual void publish(Zxid zxid, bool has_caught_up) = 0;
  /// Pauses the source, which will be resumed later.
  virtual void fail(Error error) = 0;
  virtual void note_server_zxid(Zxid zxid) = 0;
  /// A load is whole, and about to be published.
  virtual void note_load(Clock::time_point began) = 0;
  virtual void count(Counter counter, std::uint64_t more) = 0;

  /// The first load starts at once.
  Millis load_delay() const { return draft.view().is_loaded() ? random_part(options.rebuild_jitter) : Millis(0); }

  /// Whether the draft changed.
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
  SnapshotBuilder draft;

 protected:
  SourceContext(Client of, std::string path, Scope extent, const CacheOptions& how)
      : client(std::move(of)), root(std::move(path)), scope(extent), options(how) {}
  ~SourceContext() = default;
};

class Source {
 public:
  virtual ~Source() = default;

  /// The client has connected. The cache has caught up once it has every change up to `target`.
  virtual CacheSource resume(const Status& status, Zxid target) = 0;
  /// Gives up all that is under way.
  virtual void pause() = 0;
  /// Once it has caught up: starts to compare the draft with the tree and to mend it, unless it is doing so.
  virtual void audit() = 0;
};

std::unique_ptr<Source> make_stream_source(SourceContext& context);
std::unique_ptr<Source> make_watch_source(SourceContext& context);

/// The requests of one attempt in one session. What they bring after it is over is discarded.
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
