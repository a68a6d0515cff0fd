#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "rookery/client.hpp"
#include "rookery/recipes/snapshot.hpp"
#include "rookery/recipes/start.hpp"
#include "rookery/recipes/subscription.hpp"

namespace rookery::recipes {

namespace cache {
class TreeCacheImpl;
}

/// How a cache learns of changes, from the best way to the worst.
enum class CacheSource {
  stream,            ///< Needs a Rookery server.
  persistent_watch,  ///< Needs ZooKeeper 3.6 or later. Each event is followed by a read.
  one_shot_watches,  ///< Works with any server.
};

struct CacheOptions {
  /// The cache uses this source or, if the server lacks it, the next one that the server has.
  CacheSource best_source = CacheSource::stream;
  /// After a change, further changes are collected for this long, and changes of the same path are merged.
  Millis window{10};
  /// A rebuild first waits a random time up to this, so that clients do not all reload at once.
  Millis rebuild_jitter{500};
  /// Roughly how often an audit compares the cache with the server's tree. `forever` turns audits off.
  Millis anti_entropy{600'000};
  /// The interval of the stream's progress marks, which advance the cache's zxid while none of its nodes change.
  Millis progress{1'000};

  std::size_t max_concurrent_reads = 256;
  /// If more watch events than this are waiting, the cache rebuilds.
  std::size_t max_pending_events = default_watch_queue;
  /// If more updates than this are waiting for one listener, a single resync replaces them.
  std::size_t max_queued_updates = 64;
};

enum class CacheState {
  loading,       ///< The first load has not finished, and the snapshot is empty.
  synchronised,  ///< The cache has every write from before it last connected, and is following the changes.
  /// The cache keeps its last snapshot, because it is disconnected, catching up, or its client has closed.
  stale,
};

std::string_view name_of(CacheSource source);
std::string_view name_of(CacheState state);

struct CacheStatus {
  using Clock = std::chrono::steady_clock;

  CacheState state = CacheState::loading;
  Clock::time_point since;            ///< When this state began.
  Clock::duration staleness{};        ///< The time since `since`, or zero while synchronised.
  std::string problem;                ///< Why the cache is not synchronised, as text for people.
  std::optional<CacheSource> source;  ///< Empty until the cache has first connected.

  Zxid zxid{};         ///< The zxid of the current snapshot.
  Zxid server_zxid{};  ///< The latest zxid of the server that the cache knows of.

  std::size_t queue_depth = 0;  ///< The length of the longest queue of any listener.
  Clock::duration queue_age{};  ///< How long the oldest queued update has waited.

  // Totals over the cache's life.
  std::uint64_t overflows = 0;  ///< Overflows of a listener's queue or of the queue of watch events.
  std::uint64_t merges = 0;     ///< Versions of nodes that no snapshot showed, because a newer one had arrived.
  /// Replies that were older than the cache, or belonged to an abandoned attempt.
  std::uint64_t discarded = 0;
  std::uint64_t audits = 0;        ///< Finished anti-entropy passes.
  std::uint64_t drift = 0;         ///< Nodes that audits found to be wrong, and repaired.
  std::uint64_t rebuilds = 0;      ///< Finished loads after the first.
  Clock::duration rebuild_time{};  ///< The duration of the last load or rebuild, without its random delay.

  /// How many of the server's transactions, on any node, the snapshot is behind.
  std::int64_t behind() const { return to_int(server_zxid) - to_int(zxid); }
};

/// What a listener receives. A change of the cache's state also makes an update, even if no node has changed.
struct CacheUpdate {
  Snapshot snapshot;
  Snapshot previous;                ///< The snapshot of this listener's previous update. Empty in its first update.
  std::vector<Difference> changes;  ///< From `previous` to `snapshot`.
  CacheState state = CacheState::synchronised;
  bool is_resync = false;  ///< The listener's queue overflowed, and this update replaces all that were in it.
};

/// A local copy of a node, its children or a subtree. It follows the server, and never goes back to an older state. The
/// node need not exist. A node that the client may not read is left out, with all its descendants.
///
/// Each cache has a thread of its own, and keeps its client open. Any thread may call its functions, even from inside a
/// listener.
class TreeCache {
 public:
  /// Starts to load, and returns at once. Throws std::invalid_argument on a bad path or option.
  TreeCache(Client client, std::string path, Scope scope = Scope::subtree, const CacheOptions& options = {});
  TreeCache(TreeCache&&) noexcept;
  TreeCache& operator=(TreeCache&&) noexcept;
  /// Fails pending waits with `cancelled`, and cancels the subscriptions.
  ~TreeCache();

  /// Returns the current snapshot at once. It never waits for the network, an update or a listener.
  Snapshot snapshot() const;
  CacheStatus status() const;

  /// Waits until the state is `synchronised`. Fails with `operation_timeout`, `cancelled` or `closed`.
  Outcome<Snapshot> wait(Millis timeout = forever) const { return block_on<Snapshot>(waiting(timeout)); }
  Ticket submit_wait(Callback<Snapshot> callback, Executor executor = {}, Millis timeout = forever) const {
    return waiting(timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_wait(Millis timeout, Token&& token) const {
    return async_adapt<Snapshot>(waiting(timeout), std::forward<Token>(token));
  }

  /// Calls `listener` with the current contents, once they are loaded, and then with each update, one call at a time.
  /// The listener must not throw. A slow listener delays only its executor. With `run_inline`, however, it runs on the
  /// cache's own thread, and must then neither wait for the cache nor destroy it.
  Subscription listen(Function<const CacheUpdate&> listener, Executor executor = {}) const;

 private:
  Start<Snapshot> waiting(Millis timeout) const;

  std::unique_ptr<cache::TreeCacheImpl> impl_;
};

}  // namespace rookery::recipes
