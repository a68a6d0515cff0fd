#include "cache/tree_cache_impl.hpp"

#include <algorithm>
#include <stdexcept>

#include "nodes.hpp"
#include "rookery/clock.hpp"

namespace rookery::recipes {
namespace cache {
namespace {

constexpr Millis min_backoff{20};
constexpr Millis max_backoff{5'000};

CacheOptions checked(const CacheOptions& options) {
  if (options.window < Millis(0) || options.rebuild_jitter < Millis(0)) {
    throw std::invalid_argument("window and rebuild_jitter must not be negative");
  }
  if (options.anti_entropy <= Millis(0) || options.progress <= Millis(0)) {
    throw std::invalid_argument("anti_entropy and progress must be positive");
  }
  if (options.max_concurrent_reads == 0 || options.max_pending_events == 0 || options.max_queued_updates == 0) {
    throw std::invalid_argument("max_concurrent_reads, max_pending_events and max_queued_updates must be positive");
  }
  return options;
}

std::string problem_of(const Status& session) {
  const std::string state = "the session is " + std::string(name_of(session.state));
  return session.problem.empty() ? state : state + ": " + session.problem;
}

std::uint64_t skipped_versions(const std::vector<Difference>& changes) {
  std::uint64_t skipped = 0;
  for (const auto& [before, after] : changes) {
    if (after == nullptr) continue;
    const std::int64_t published =
        before != nullptr && before->stat.czxid == after->stat.czxid ? before->stat.version : -1;
    skipped += std::max<std::int64_t>(after->stat.version - published - 1, 0);
  }
  return skipped;
}

}  // namespace

TreeCacheImpl::TreeCacheImpl(Client of, std::string path, Scope extent, const CacheOptions& how)
    : SourceContext(std::move(of), checked_path(std::move(path)), extent, checked(how)),
      session_feed_(client.watch_status()) {
  note_state_began(Clock::now());
  session_feed_.listen(
      [this](const Outcome<Status>& session) {
        if (session) follow_session(session.payload);
      },
      worker.executor());
  worker.post([this] { schedule_audit(); });
}

void TreeCacheImpl::stop() {
  worker.stop();
  cancel_waits_and_listeners(ready_, listeners_);
}

Snapshot TreeCacheImpl::snapshot() const {
  const std::lock_guard lock(mutex_);
  return snapshot_;
}

CacheStatus TreeCacheImpl::status() const {
  std::unique_lock lock(mutex_);
  CacheStatus status = status_;
  // Time for which the machine was suspended also counts as staleness.
  status.since -= time_suspended() - suspended_before_;
  const std::uint64_t session_changes = session_changes_;
  lock.unlock();

  // After a pause of the process, the worker may not have been told yet that the session is in doubt. The client knows
  // that at once from its clock, so it is asked directly.
  if (const Status session = client.status();
      status.state == CacheState::synchronised && session.changes != session_changes) {
    status.state = CacheState::stale;
    status.since = session.since;
    status.problem = problem_of(session);
  }
  if (status.state != CacheState::synchronised) status.staleness = Clock::now() - status.since;
  status.server_zxid = std::max(status.server_zxid, status.zxid);
  listeners_.report(status);
  return status;
}

Subscription TreeCacheImpl::listen(Function<const CacheUpdate&> listener, Executor executor) {
  auto notify = [listener = std::move(listener), last = Snapshot()](const Published& published,
                                                                    bool is_resync) mutable {
    const Snapshot previous = std::exchange(last, published.snapshot);
    listener({published.snapshot, previous, published.snapshot.changes_since(previous), published.state, is_resync});
  };
  return listeners_.add(std::move(notify), std::move(executor));
}

void TreeCacheImpl::follow_session(const Status& session) {
  session_ = session;
  const bool is_connected = session.state == State::connected;
  pause(is_connected ? "it is catching up" : problem_of(session), session.since);
  if (is_connected) resume();
}

void TreeCacheImpl::fail(Error error) {
  if (session_.state != State::connected) return;
  pause("it is recovering from " + std::string(name_of(error)), Clock::now());
  backoff_ = std::clamp(2 * backoff_, min_backoff, max_backoff);
  retry_.set(random_part(backoff_), [this] { resume(); });
}

void TreeCacheImpl::pause(std::string problem, Clock::time_point since) {
  retry_.cancel();
  syncing_.reset();
  if (source_) source_->pause();

  const bool was_synchronised = status_.state == CacheState::synchronised;
  ready_.reset();
  {
    const std::lock_guard lock(mutex_);
    status_.problem = std::move(problem);
    if (!was_synchronised) return;
    status_.state = CacheState::stale;
    note_state_began(since);
  }
  listeners_.notify({snapshot_, CacheState::stale});
}

void TreeCacheImpl::note_state_began(Clock::time_point since) {
  status_.since = since;
  suspended_before_ = time_suspended();
}

void TreeCacheImpl::resume() {
  // The connected server may lag behind its leader. The cache is synchronised only once it has reached the sync's zxid.
  syncing_.emplace(*this, session_.generation).submit(op::Sync(root), [this](const Outcome<Done>& synced) {
    if (!synced && synced.error != Error::not_read_only) return fail(synced.error);
    if (session_.read_only) {
      const std::lock_guard lock(mutex_);
      status_.problem = "the server has no quorum";
      // A read-only server cannot catch up. If it is behind the cache, reading from it would move the cache backwards.
      if (snapshot_.is_loaded() && synced.zxid < status_.server_zxid) return;
    }
    const bool can_stream = options.best_source == CacheSource::stream && session_.features.streams;
    if (!source_ || can_stream != (status_.source == CacheSource::stream)) {
      source_ = can_stream ? make_stream_source(*this) : make_watch_source(*this);
    }
    {
      const std::lock_guard lock(mutex_);
      status_.server_zxid = synced.zxid;
    }
    const CacheSource kind = source_->resume(session_, synced.zxid);
    const std::lock_guard lock(mutex_);
    status_.source = kind;
  });
}

void TreeCacheImpl::schedule_audit() {
  if (options.anti_entropy == forever) return;
  next_audit_.set(options.anti_entropy - random_part(options.anti_entropy / 4), [this] {
    if (status_.state == CacheState::synchronised) source_->audit();
    schedule_audit();
  });
}

void TreeCacheImpl::publish(Zxid zxid, bool has_caught_up) {
  const Snapshot previous = snapshot_;
  const Snapshot next = draft.freeze(zxid);
  const std::vector<Difference> changes =
      previous.is_loaded() ? next.changes_since(previous) : std::vector<Difference>();
  const std::uint64_t merges = skipped_versions(changes);
  const CacheState state = has_caught_up && !session_.read_only ? CacheState::synchronised : CacheState::stale;
  const bool is_new_state = state != status_.state;
  {
    const std::lock_guard lock(mutex_);
    snapshot_ = next;
    status_.zxid = zxid;
    status_.merges += merges;
    status_.state = state;
    if (is_new_state) note_state_began(Clock::now());
    if (state == CacheState::synchronised) status_.problem.clear();
    session_changes_ = session_.changes;
  }
  if (is_new_state || !changes.empty()) listeners_.notify({next, state});
  if (state != CacheState::synchronised) return;
  backoff_ = {};
  ready_.set({.payload = next, .zxid = zxid, .generation = session_.generation}, session_.changes);
}

void TreeCacheImpl::note_server_zxid(Zxid zxid) {
  const std::lock_guard lock(mutex_);
  status_.server_zxid = std::max(status_.server_zxid, zxid);
}

void TreeCacheImpl::note_load(Clock::time_point began) {
  const std::lock_guard lock(mutex_);
  status_.rebuild_time = Clock::now() - began;
  if (snapshot_.is_loaded()) ++status_.rebuilds;
}

void TreeCacheImpl::count(Counter counter, std::uint64_t more) {
  const std::lock_guard lock(mutex_);
  status_.*counter += more;
}

}  // namespace cache

std::string_view name_of(CacheSource source) {
  switch (source) {
    case CacheSource::stream:
      return "stream";
    case CacheSource::persistent_watch:
      return "persistent_watch";
    case CacheSource::one_shot_watches:
      return "one_shot_watches";
  }
  return "unknown";
}

std::string_view name_of(CacheState state) {
  switch (state) {
    case CacheState::loading:
      return "loading";
    case CacheState::synchronised:
      return "synchronised";
    case CacheState::stale:
      return "stale";
  }
  return "unknown";
}

TreeCache::TreeCache(Client client, std::string path, Scope scope, const CacheOptions& options)
    : impl_(std::make_unique<cache::TreeCacheImpl>(std::move(client), std::move(path), scope, options)) {}
TreeCache::TreeCache(TreeCache&&) noexcept = default;
TreeCache& TreeCache::operator=(TreeCache&&) noexcept = default;
TreeCache::~TreeCache() = default;

Snapshot TreeCache::snapshot() const { return impl_->snapshot(); }

CacheStatus TreeCache::status() const { return impl_->status(); }

Start<Snapshot> TreeCache::waiting(Millis timeout) const { return impl_->waiting(timeout); }

Subscription TreeCache::listen(Function<const CacheUpdate&> listener, Executor executor) const {
  return impl_->listen(std::move(listener), std::move(executor));
}

}  // namespace rookery::recipes
