#include "member/watch/streams.hpp"

#include "base/limits.hpp"

namespace rookery::watch {
namespace {

constexpr std::size_t turn_work = 2 * limits::scan_records;
constexpr std::size_t turn_bytes = 2 * limits::mib;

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

  auto on_path = by_path_.find(request.path);
  if (on_path == by_path_.end()) {
    auto made = std::make_unique<PathStreams>(request.path);
    on_path = by_path_.emplace(made->path, std::move(made)).first;
    roots_.add(request.path);
  }
  const std::uint64_t id = request.id;
  Entry& entry =
      readers_[&watcher].streams.try_emplace(id, std::move(request), watcher, machine_, history_, now).first->second;
  entry.on_path = on_path->second.get();
  entry.index = entry.on_path->streams.size();
  entry.on_path->streams.push_back(&entry);
  if (entry.on_path->streams.size() == HotPaths::popular_watchers) hot_paths_.add_popular(entry.on_path->path);
  entry.serial = ++last_serial_;
  ++count_;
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
  release(*entry);
  readers_.at(&watcher).streams.erase(id);
  return Error::ok;
}

void Streams::close_all(const Watcher& watcher) {
  const auto reader = readers_.find(&watcher);
  if (reader == readers_.end()) return;
  for (auto& [id, entry] : reader->second.streams) release(entry);
  readers_.erase(reader);
}

void Streams::unblock(const Watcher& watcher) {
  if (readers_.empty() || watcher.output.size() >= limits::paced_output_bytes) return;
  if (const auto reader = readers_.find(&watcher); reader != readers_.end())
    ready_.splice(ready_.end(), reader->second.blocked);
}

void Streams::run(Instant now) {
  // A stream whose timer has expired runs at once instead of joining the ready queue. A stream can be in only one
  // queue, and one that has caught up must stay parked, or it would miss the next change.
  std::size_t work = 0;
  const auto has_time = [&] { return work < turn_work && outbox_.bytes() < turn_bytes; };
  while (has_time() && !timers_.empty() && timers_.begin()->first.first <= now)
    run_one(*timers_.begin()->second, now, work);
  work = 0;
  while (has_time() && !ready_.empty()) run_one(ready_.front(), now, work);
}

std::optional<Instant> Streams::next_due() const {
  if (timers_.empty()) return std::nullopt;
  return timers_.begin()->first.first;
}

Streams::Figures Streams::figures() const {
  Figures figures{.compacted = compacted_};
  for (const auto& [watcher, reader] : readers_) {
    for (const auto& [id, entry] : reader.streams) {
      if (entry.is_caught_up()) continue;
      ++figures.behind;
      figures.lag = std::max(figures.lag, to_int(machine_.last_zxid()) - to_int(entry.position()));
    }
  }
  return figures;
}

std::size_t Streams::count_of(const Watcher& watcher) const {
  const auto reader = readers_.find(&watcher);
  return reader == readers_.end() ? 0 : reader->second.streams.size();
}

std::size_t Streams::count_on(std::string_view path) const {
  const auto on_path = by_path_.find(path);
  return on_path == by_path_.end() ? 0 : on_path->second->streams.size();
}

void Streams::for_each_on(std::string_view path, const std::function<void(const Stream&)>& visit) const {
  const auto visit_at = [&](std::string_view root) {
    const auto on_path = by_path_.find(root);
    if (on_path == by_path_.end()) return;
    for (const Entry* entry : on_path->second->streams) {
      if (root == path || is_in_scope(path, root, entry->request().scope)) visit(*entry);
    }
  };
  visit_at(path);
  roots_.for_each_above(path, visit_at);
}

Streams::Entry* Streams::find(const Watcher& watcher, std::uint64_t id) {
  const auto reader = readers_.find(&watcher);
  if (reader == readers_.end()) return nullptr;
  const auto entry = reader->second.streams.find(id);
  return entry == reader->second.streams.end() ? nullptr : &entry->second;
}

void Streams::wake_parked(std::string_view path, Zxid zxid) {
  const auto wake_at = [&](std::string_view root) {
    const auto on_path = by_path_.find(root);
    if (on_path == by_path_.end()) return;
    for (const Scope scope : {Scope::node, Scope::children, Scope::subtree}) {
      Queue& parked = on_path->second->parked[static_cast<std::size_t>(scope)];
      if (parked.empty() || !is_in_scope(path, root, scope)) continue;
      std::size_t woken = 0;
      for (Entry& entry : parked) {
        entry.wake(zxid);
        ++woken;
      }
      hot_paths_.note(root, woken);
      ready_.splice(ready_.end(), parked);
    }
  };
  wake_at(path);
  roots_.for_each_above(path, wake_at);
}

void Streams::run_one(Entry& entry, Instant now, std::size_t& work) {
  Watcher& watcher = entry.watcher();
  const std::size_t unsent = watcher.output.size();
  if (unsent >= limits::paced_output_bytes) {
    // A stream that has caught up must stay in its parked queue, or it would miss the next change. So it skips the
    // progress mark that is due, instead of moving to the blocked queue.
    if (entry.is_caught_up()) return set_timer(entry, now + entry.request().progress);
    set_timer(entry, std::nullopt);
    entry.unlink();
    return readers_.at(&watcher).blocked.push_back(entry);
  }

  const Stream::State state = entry.run(now, work);
  if (watcher.output.size() > unsent) outbox_.note(watcher, watcher.output.size() - unsent);
  if (state == Stream::State::ended) {
    ++compacted_;
    close(watcher, entry.request().id);
    return;
  }
  entry.unlink();
  if (state == Stream::State::ready) ready_.push_back(entry);
  if (state == Stream::State::caught_up)
    entry.on_path->parked[static_cast<std::size_t>(entry.request().scope)].push_back(entry);
  set_timer(entry, state == Stream::State::ready ? std::nullopt : entry.due());
}

void Streams::set_timer(Entry& entry, std::optional<Instant> time) {
  if (entry.deadline) timers_.erase({*entry.deadline, entry.serial});
  entry.deadline = time;
  if (time) timers_.emplace(Timer{*time, entry.serial}, &entry);
}

void Streams::release(Entry& entry) {
  set_timer(entry, std::nullopt);
  entry.unlink();
  allowance_.give_back(entry.watcher(), cost_of(entry.request()));
  --count_;
  std::vector<Entry*>& streams = entry.on_path->streams;
  if (streams.size() == HotPaths::popular_watchers) hot_paths_.remove_popular(entry.on_path->path);
  ROOKERY_CHECK(streams[entry.index] == &entry);
  streams.back()->index = entry.index;
  streams[entry.index] = streams.back();
  streams.pop_back();
  if (streams.empty()) {
    roots_.remove(entry.request().path);
    by_path_.erase(entry.request().path);
  }
}

}  // namespace rookery::watch
