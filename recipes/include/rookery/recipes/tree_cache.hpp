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

/// How a cache hears of changes, best first.
enum class CacheSource {
  stream,            ///< Rookery.
  persistent_watch,  ///< ZooKeeper 3.6 and later. Each event is followed by a read.
  one_shot_watches,  ///< Any server.
};

struct CacheOptions {
  CacheSource best_source = CacheSource::stream;  ///< The cache takes this or the next that the server has.
  Millis window{10};             ///< After a change, further ones gather for this long, and those of one path merge.
  Millis rebuild_jitter{500};    ///< A rebuild waits a random part of this, so that clients do not all come at once.
  Millis anti_entropy{600'000};  ///< About how often to compare the cache with the tree; `forever` is never.
  Millis progress{1'000};  ///< How soon a stream that has resumed says so, when none of the cache's nodes changed.

  std::size_t max_concurrent_reads = 256;
  std::size_t max_pending_events = default_watch_queue;  ///< With more watch events waiting, the cache rebuilds.
  std::size_t max_queued_updates = 64;                   ///< For each listener. With more, it gets a resync.
};

enum class CacheState {
  loading,       ///< The first load is not yet whole, and nothing is visible.
  synchronised,  ///< It has all that was written before it last connected, and follows the changes.
  stale,         ///< It shows the last good view: it is cut off, or catching up, or its client has closed.
};

std::string_view name_of(CacheSource source);
std::string_view name_of(CacheState state);

struct CacheStatus {
  using Clock = std::chrono::steady_clock;

  CacheState state = CacheState::loading;
  Clock::time_point since;            ///< When this state began.
  Clock::duration staleness{};        ///< How long ago that was, or zero while synchronised.
  std::string problem;                ///< In words, why it is not synchronised.
  std::optional<CacheSource> source;  ///< Empty until it has connected.

  Zxid zxid{};         ///< That of the snapshot in effect.
  Zxid server_zxid{};  ///< The server's last, as far as the cache has heard.

  std::size_t queue_depth = 0;  ///< The most updates that wait for any one listener.
  Clock::duration queue_age{};  ///< How long the oldest has waited.

  // Totals over the cache's life.
  std::uint64_t overflows = 0;     ///< Of a listener's queue, or of the watch events'.
  std::uint64_t merges = 0;        ///< Versions of a node that no snapshot showed, as a newer one had come.
  std::uint64_t discarded = 0;     ///< Replies that were older than the cache, or meant for an attempt that was over.
  std::uint64_t audits = 0;        ///< Finished anti-entropy passes.
  std::uint64_t drift = 0;         ///< Nodes that they found wrong, and mended.
  std::uint64_t rebuilds = 0;      ///< Finished loads after the first.
  Clock::duration rebuild_time{};  ///< Of the last load or rebuild, without its jitter.

  /// How many of the server's transactions, on any node, the snapshot is behind.
  std::int64_t behind() const { return to_int(server_zxid) - to_int(zxid); }
};

/// What a listener is told. A change of state alone is an update too.
struct CacheUpdate {
  Snapshot snapshot;
  Snapshot previous;                ///< That of the last update that this listener got. Empty the first time.
  std::vector<Difference> changes;  ///< From `previous` to `snapshot`.
  CacheState state = CacheState::synchronised;
  bool is_resync = false;  ///< The listener's queue overflowed, so this stands for all the updates that it held.
};

/// A copy of a node, its children or a subtree, which follows the server and only ever moves forward. The node need
/// not exist. What the client may not read is left out, with all below it.
///
/// Each cache has a thread of its own. Its functions are safe from any thread, and from inside a listener.
class TreeCache {
 public:
  /// Starts to load, and returns at once. Throws std::invalid_argument if the path or an option makes no sense.
  TreeCache(Client client, std::string path, Scope scope = Scope::subtree, const CacheOptions& options = {});
  TreeCache(TreeCache&&) noexcept;
  TreeCache& operator=(TreeCache&&) noexcept;
  /// Ends the waits with `cancelled`, and cancels the subscriptions.
  ~TreeCache();

  /// Waits for no I/O, no update and no listener.
  Snapshot snapshot() const;
  CacheStatus status() const;

  /// Waits until the state is `synchronised`. Gives `operation_timeout`, `cancelled` or `closed` otherwise.
  Outcome<Snapshot> wait(Millis timeout = forever) const { return block_on<Snapshot>(waiting(timeout)); }
  Ticket submit_wait(Callback<Snapshot> callback, Executor executor = {}, Millis timeout = forever) const {
    return waiting(timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_wait(Millis timeout, Token&& token) const {
    return async_adapt<Snapshot>(waiting(timeout), std::forward<Token>(token));
  }

  /// Calls `listener` with what there is, once it is loaded, and then with each update, one at a time. It must not
  /// throw. A slow one holds up its executor and nothing else; but `run_inline` is the cache's own thread,
  /// which must neither wait for the cache nor destroy it.
  Subscription listen(Function<const CacheUpdate&> listener, Executor executor = {}) const;

 private:
  Start<Snapshot> waiting(Millis timeout) const;

  std::unique_ptr<cache::TreeCacheImpl> impl_;
};

}  // namespace rookery::recipes
