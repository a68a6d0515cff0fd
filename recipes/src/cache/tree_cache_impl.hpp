#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "cache/listeners.hpp"
#include "cache/ready_signal.hpp"
#include "cache/source.hpp"

namespace rookery::recipes::cache {

/// Call this after the worker has stopped. The waits must end first: cancelling a listener waits for it to return, and
/// the listener may itself be blocked in such a wait.
template <class T, class Item>
void cancel_waits_and_listeners(const ReadySignal<T>& ready, Listeners<Item>& listeners) {
  ready.set({Error::cancelled});
  listeners.cancel();
}

/// The implementation of TreeCache. It follows the session's state, pauses and resumes a Source accordingly, and
/// publishes the snapshots that the source builds.
class TreeCacheImpl final : public SourceContext {
 public:
  TreeCacheImpl(Client of, std::string path, Scope extent, const CacheOptions& how);
  ~TreeCacheImpl() { stop(); }

  /// When this returns, nothing runs on the worker any more, and no listener is called.
  void stop();

  // These implement the functions of the same names in TreeCache.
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

  /// Guards the next four fields. Only the worker writes them, so the worker reads them without the lock.
  mutable std::mutex mutex_;
  Snapshot snapshot_;
  CacheStatus status_;
  Millis suspended_before_{};          ///< How long the machine had been suspended when `status_.since` was set.
  std::uint64_t session_changes_ = 0;  ///< `Status::changes` at the time of the last `publish`.

  ReadySignal<Snapshot> ready_;
  Listeners<Published> listeners_{client, worker, options.max_queued_updates};
  StatusFeed session_feed_;
};

}  // namespace rookery::recipes::cache
