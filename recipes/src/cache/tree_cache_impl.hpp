#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "cache/listeners.hpp"
#include "cache/ready_signal.hpp"
#include "cache/source.hpp"

namespace rookery::recipes::cache {

/// Once the worker has stopped. The waits end first: cancelling waits for a running listener, which may be in one.
template <class T, class Item>
void cancel_waits_and_listeners(const ReadySignal<T>& ready, Listeners<Item>& listeners) {
  ready.set({Error::cancelled});
  listeners.cancel();
}

/// What is behind a TreeCache. It follows the session, keeps a source running, and shows what that brings.
class TreeCacheImpl final : public SourceContext {
 public:
  TreeCacheImpl(Client of, std::string path, Scope extent, const CacheOptions& how);
  ~TreeCacheImpl() { stop(); }

  /// After this nothing runs on the worker, and no listener is called.
  void stop();

  // As in TreeCache.
  Snapshot snapshot() const;
  CacheStatus status() const;
  Start<Snapshot> waiting(Millis timeout) const { return ready_.waiting(client, timeout); }
  Subscription listen(Function<const CacheUpdate&> listener, Executor executor);

 private:
  struct Published {
    Snapshot snapshot;
    CacheState state;
  };

  void publish(Zxid zxid, bool has_caught_up) override;
  void fail(Error error) override;
  void note_server_zxid(Zxid zxid) override;
  void note_load(Clock::time_point began) override;
  void count(Counter counter, std::uint64_t more) override;

  void follow_session(const Status& session);
  void pause(std::string problem, Clock::time_point since);
  void resume();
  void note_state_began(Clock::time_point since);
  void schedule_audit();

  Status session_;
  std::unique_ptr<Source> source_;
  std::optional<RequestScope> syncing_;
  Millis backoff_{};
  Timer retry_{worker};
  Timer next_audit_{worker};

  mutable std::mutex mutex_;  ///< Held only to copy these. The worker alone writes them, so it reads them without.
  Snapshot snapshot_;
  CacheStatus status_;
  Millis suspended_before_{};          ///< How long the machine had been suspended when `status_.since` was set.
  std::uint64_t session_changes_ = 0;  ///< Of the status in which it last synchronised.

  ReadySignal<Snapshot> ready_;
  Listeners<Published> listeners_{client, worker, options.max_queued_updates};
  StatusFeed session_feed_;
};

}  // namespace rookery::recipes::cache
