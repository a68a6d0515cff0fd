#include "member/watch/streams.hpp"

#include "base/limits.hpp"

namespace rookery::watch {
namespace {

constexpr std::size_t turn_bytes = 2 * limits::mib;
/// The work of the write to a socket that follows when a stream is the first to add to its connection's output.
constexpr std::size_t send_work = 96;
/// The work of scheduling a stream, whether or not it can run.
constexpr std::size_t schedule_work = 8;
/// This many streams of closed connections are freed at a time.
constexpr std::size_t freed_streams = 512;

/// The path is stored up to three times: in the stream, in its PathStreams, and in the walk of its initial contents.
std::size_t cost_of(const StreamRequest& request) { return limits::stream_overhead_bytes + 3 * request.path.size(); }

bool is_valid(const StreamRequest& request) {
  return is_valid_path(request.path) && request.scope >= Scope::node && request.scope <= Scope::subtree &&
         request.delivery >= Delivery::every && request.delivery <= Delivery::signal;
}

}  // namespace

Result<Zxid> Streams::open(Watcher& watcher, StreamRequest request, Instant now) {
  if (!is_valid(request) || find(watcher, request.id) != nullptr) return Error::bad_arguments;
  // A zxid that this member has not reached comes from a different history, such as the one before a restore.
  if (request.after && (*request.after < history_.floor() || *request.after > machine_.last_zxid()))
    return Error::compacted;
  if (request.contents && request.scope == Scope::children) {
    // A stream of children never reports their parent. So if the reader may not read the parent, only this error can
    // tell it why it gets no contents.
    const state::Node* parent = machine_.tree().find(request.path);
    if (parent != nullptr && !parent->acl->permits(watcher.caller, permission::read)) return Error::no_auth;
  }
  if (!allowance_.take(watcher, cost_of(request))) return allowance_.refusal();
  // Closed streams no longer count against the allowance, so they must be freed faster than new ones are opened.
  free_closed(2);

  PathStreams* on_path = find(request.path);
  if (on_path == nullptr) {
    auto made = std::make_unique<PathStreams>(request.path);
    on_path = made.get();
    by_path_[shard_of(on_path->path)].emplace(on_path->path, std::move(made));
    roots_.add(request.path);
  }
  std::unique_ptr<Reader>& reader = readers_[&watcher];
  if (!reader) reader = std::make_unique<Reader>();
  reader->bytes += cost_of(request);
  const std::uint64_t id = request.id;
  Entry& entry = reader->streams.try_emplace(id, std::move(request), watcher, machine_, history_, now).first->second;
  entry.reader = reader.get();
  entry.on_path = on_path;
  entry.serial = ++last_serial_;
  on_path->streams.emplace(entry.serial, &entry);
  if (on_path->streams.size() == HotPaths::popular_watchers) hot_paths_.add_popular(on_path->path);
  ++count_;
  count_behind(entry.position(), 1);
  ready_.push_back(entry);
  return entry.position();
}

Error Streams::grant(const Watcher& watcher, std::uint64_t id, std::uint64_t credit) {
  Entry* entry = find(watcher, id);
  if (entry == nullptr) return Error::no_watcher;
  entry->grant(credit);
  if (!entry->is_linked()) {
    ready_.push_back(*entry);
  } else if (entry->is_caught_up()) {
    set_timer(*entry, entry->due());
  }
  return Error::ok;
}

Error Streams::close(const Watcher& watcher, std::uint64_t id) {
  Entry* entry = find(watcher, id);
  if (entry == nullptr) return Error::no_watcher;
  const std::size_t bytes = cost_of(entry->request());
  allowance_.give_back(entry->watcher(), bytes);
  entry->reader->bytes -= bytes;
  --count_;
  destroy(*entry);
  return Error::ok;
}

void Streams::close_all(Watcher& watcher) {
  auto found = readers_.extract(&watcher);
  if (!found) return;
  Reader& reader = *closed_.emplace_front(std::move(found.mapped()));
  reader.is_closed = true;
  allowance_.give_back(watcher, reader.bytes);
  count_ -= reader.streams.size();
  free_closed(std::min(reader.streams.size(), freed_streams));
}

void Streams::unblock(const Watcher& watcher) {
  if (readers_.empty() || watcher.output.size() >= limits::paced_output_bytes) return;
  if (const auto reader = readers_.find(&watcher); reader != readers_.end())
    ready_.splice(ready_.end(), reader->second->blocked);
}

void Streams::run(Instant now) {
  free_closed(freed_streams);
  if (seen_reads_ != history_.completed_reads()) {
    seen_reads_ = history_.completed_reads();
    ready_.splice(ready_.end(), loading_);
  }

  // A stream whose timer has expired runs at once instead of joining the ready queue. A stream can be in only one
  // queue, and one that has caught up must stay parked, or it would miss the next change.
  std::size_t work = 0;
  const auto has_time = [&](std::size_t most) { return work < most && outbox_.bytes() < turn_bytes; };
  while (has_time(WorkMeter::slice / 2) && !timers_.empty() && timers_.begin()->first.first <= now)
    run_one(*timers_.begin()->second, now, work);
  // The ready streams get at least half of the turn, however long the last of those has run.
  work = std::min(work, WorkMeter::slice / 2);
  while (has_time(WorkMeter::slice) && !ready_.empty()) run_one(ready_.front(), now, work);
}

std::optional<Instant> Streams::next_due() const {
  if (timers_.empty()) return std::nullopt;
  return timers_.begin()->first.first;
}

Streams::Figures Streams::figures() const {
  const Zxid slowest = behind_by_position_.empty() ? machine_.last_zxid() : behind_by_position_.begin()->first;
  return {behind_, to_int(machine_.last_zxid()) - to_int(slowest), compacted_};
}

std::size_t Streams::count_of(const Watcher& watcher) const {
  const auto reader = readers_.find(&watcher);
  return reader == readers_.end() ? 0 : reader->second->streams.size();
}

std::size_t Streams::count_on(std::string_view path) const {
  const PathStreams* on_path = find(path);
  return on_path == nullptr ? 0 : on_path->streams.size();
}

bool Streams::for_each_on(std::string_view path, Listing& listing, WorkMeter& work,
                          const std::function<void(const Stream&)>& visit) const {
  bool is_cut_short = false;
  const auto visit_at = [&](std::string_view root) {
    if (is_cut_short || root.size() < listing.root_size) return;
    if (root.size() > listing.root_size) listing = {root.size(), 0};
    work.add(WorkMeter::for_path(root));
    const PathStreams* on_path = find(root);
    if (on_path == nullptr) return;
    for (auto next = on_path->streams.upper_bound(listing.last_serial); next != on_path->streams.end(); ++next) {
      is_cut_short = work.is_slice_over();
      if (is_cut_short) return;
      const Entry& entry = *next->second;
      listing.last_serial = entry.serial;
      work.add(WorkMeter::for_path(root));
      const bool is_covered = root.size() == path.size() || is_in_scope(path, root, entry.request().scope);
      if (is_covered && !entry.reader->is_closed) visit(entry);
    }
  };
  roots_.for_each_above(path, visit_at);
  visit_at(path);
  return !is_cut_short;
}

/// The top bits of the hash choose the shard, because a shard's own table uses the low ones.
std::size_t Streams::shard_of(std::string_view path) { return (Shard::hasher()(path) >> 48) % shard_count; }

Streams::PathStreams* Streams::find(std::string_view path) const {
  const Shard& shard = by_path_[shard_of(path)];
  if (shard.empty()) return nullptr;
  const auto found = shard.find(path);
  return found == shard.end() ? nullptr : found->second.get();
}

Streams::Entry* Streams::find(const Watcher& watcher, std::uint64_t id) {
  const auto reader = readers_.find(&watcher);
  if (reader == readers_.end()) return nullptr;
  const auto entry = reader->second->streams.find(id);
  return entry == reader->second->streams.end() ? nullptr : &entry->second;
}

void Streams::wake_parked(std::string_view path, Zxid zxid) {
  const auto wake_at = [&](std::string_view root) {
    PathStreams* on_path = find(root);
    if (on_path == nullptr) return;
    for (const Scope scope : {Scope::node, Scope::children, Scope::subtree}) {
      Parked& parked = on_path->parked[static_cast<std::size_t>(scope)];
      if (parked.queue.empty() || !is_in_scope(path, root, scope)) continue;
      const std::shared_ptr<Parking> parking = std::move(parked.parking);
      *parking = {parking->streams, true, history_.head(), zxid};
      count_behind(Zxid{to_int(zxid) - 1}, parking->streams);
      hot_paths_.note(root, parking->streams);
      ready_.splice(ready_.end(), parked.queue);
    }
  };
  wake_at(path);
  roots_.for_each_above(path, wake_at);
}

void Streams::run_one(Entry& entry, Instant now, std::size_t& work) {
  work += schedule_work;
  if (entry.reader->is_closed) return destroy(entry);
  notice_wake(entry);
  Watcher& watcher = entry.watcher();
  const std::size_t unsent = watcher.output.size();
  if (unsent >= limits::paced_output_bytes) {
    // A stream that has caught up must stay in its parked queue, or it would miss the next change. So it skips the
    // progress mark that is due, instead of moving to the blocked queue.
    if (entry.is_caught_up()) return set_timer(entry, now + entry.request().progress);
    set_timer(entry, std::nullopt);
    entry.unlink();
    return entry.reader->blocked.push_back(entry);
  }

  const bool was_parked = entry.is_caught_up();
  if (!was_parked) uncount_behind(entry.position());
  const Stream::State state = entry.run(now, work);
  if (!entry.is_caught_up()) count_behind(entry.position(), 1);
  if (const std::size_t added = watcher.output.size() - unsent; added > 0) {
    work += WorkMeter::for_bytes(added) + (watcher.is_in_outbox ? 0 : send_work);
    outbox_.note(watcher, added);
  }
  if (state == Stream::State::ended) {
    ++compacted_;
    close(watcher, entry.request().id);
    return;
  }
  if (!was_parked) entry.unlink();
  if (state == Stream::State::ready) ready_.push_back(entry);
  if (state == Stream::State::loading) loading_.push_back(entry);
  if (state == Stream::State::caught_up && !was_parked) park(entry);
  set_timer(entry, state == Stream::State::ready ? std::nullopt : entry.due());
}

void Streams::park(Entry& entry) {
  Parked& parked = entry.on_path->parked[static_cast<std::size_t>(entry.request().scope)];
  if (!parked.parking) parked.parking = std::make_shared<Parking>();
  ++parked.parking->streams;
  entry.parking = parked.parking;
  parked.queue.push_back(entry);
}

void Streams::notice_wake(Entry& entry) {
  if (!entry.parking || !entry.parking->is_woken) return;
  entry.wake(entry.parking->cursor, entry.parking->zxid);
  entry.parking.reset();
}

void Streams::set_timer(Entry& entry, std::optional<Instant> time) {
  if (entry.deadline) timers_.erase({*entry.deadline, entry.serial});
  entry.deadline = time;
  if (time) timers_.emplace(Timer{*time, entry.serial}, &entry);
}

void Streams::count_behind(Zxid position, std::size_t streams) {
  behind_by_position_[position] += streams;
  behind_ += streams;
}

void Streams::uncount_behind(Zxid position) {
  const auto found = behind_by_position_.find(position);
  ROOKERY_CHECK(found != behind_by_position_.end());
  --found->second;
  --behind_;
  if (found->second == 0) behind_by_position_.erase(found);
}

void Streams::free_closed(std::size_t most) {
  while (!closed_.empty()) {
    auto& streams = closed_.front()->streams;
    for (; most > 0 && !streams.empty(); --most) destroy(streams.begin()->second);
    if (!streams.empty()) return;
    closed_.pop_front();
  }
}

void Streams::destroy(Entry& entry) {
  set_timer(entry, std::nullopt);
  entry.unlink();
  notice_wake(entry);
  if (entry.is_caught_up()) {
    --entry.parking->streams;
  } else {
    uncount_behind(entry.position());
  }

  const std::string_view path = entry.request().path;
  auto& on_path = entry.on_path->streams;
  if (on_path.size() == HotPaths::popular_watchers) hot_paths_.remove_popular(path);
  on_path.erase(entry.serial);
  if (on_path.empty()) {
    roots_.remove(path);
    by_path_[shard_of(path)].erase(path);
  }
  const std::uint64_t id = entry.request().id;
  entry.reader->streams.erase(id);
}

}  // namespace rookery::watch
