#include "watch/table.hpp"

#include <algorithm>
#include <bit>

#include "base/limits.hpp"
#include "rookery/path.hpp"

namespace rookery::watch {
namespace {

std::size_t cost_of(std::string_view path) { return limits::watch_overhead_bytes + path.size(); }

}  // namespace

bool Table::add(Watcher& watcher, std::string_view path, Kinds kinds) {
  const Path& watched = *paths_.lazy_emplace(path, [&](const auto& construct) { construct(path); });
  Places& places = places_[&watcher];
  const auto [place, is_new] = places.emplace(&watched, static_cast<std::uint32_t>(watched.watches.size()));
  if (is_new) {
    if (!allowance_.take(watcher, cost_of(path))) {
      places.erase(place);
      drop_if_unwatched(watched);
      return false;
    }
    watched.watches.push_back({&watcher, 0});
    if (watched.watches.size() == Heat::crowd) heat_.on_crowded(path);
  }

  Watch& watch = watched.watches[place->second];
  const auto added = static_cast<Kinds>(kinds & ~watch.kinds);
  if ((added & kind::recursive) != 0) recursive_.add(path);
  count_ += std::popcount(added);
  counts_[&watcher] += std::popcount(added);
  watch.kinds |= kinds;
  watched.maybe |= kinds;
  return true;
}

bool Table::has(const Watcher& watcher, std::string_view path, Kinds kinds) const {
  const auto watched = paths_.find(path);
  const Watch* watch = watched == paths_.end() ? nullptr : find(watcher, *watched);
  return watch != nullptr && (watch->kinds & kinds) != 0;
}

bool Table::remove(Watcher& watcher, std::string_view path, Kinds kinds) {
  if (!has(watcher, path, kinds)) return false;
  const Path& watched = *paths_.find(path);
  take_away(watched, places_.at(&watcher).at(&watched), kinds);
  drop_if_unwatched(watched);
  return true;
}

void Table::remove_all(Watcher& watcher) {
  const auto found = places_.find(&watcher);
  if (found == places_.end()) return;
  Places& places = found->second;
  for (auto next = places.begin(); next != places.end();) {
    const auto [watched, place] = *next++;
    take_away(*watched, place, kind::any);
    drop_if_unwatched(*watched);
  }
  places_.erase(found);
  counts_.erase(&watcher);
}

std::size_t Table::count_of(const Watcher& watcher) const {
  const auto found = counts_.find(&watcher);
  return found == counts_.end() ? 0 : found->second;
}

void Table::for_each(const Visit& visit) const {
  for (const Path& path : paths_) {
    for (const Watch& watch : path.watches) visit(*watch.watcher, path.text, watch.kinds);
  }
}

void Table::for_each_on(std::string_view path, const Visit& visit) const {
  const auto visit_on = [&](std::string_view watched, Kinds kinds) {
    const auto found = paths_.find(watched);
    if (found == paths_.end()) return;
    for (const Watch& watch : found->watches) {
      if ((watch.kinds & kinds) != 0) visit(*watch.watcher, watched, watch.kinds & kinds);
    }
  };
  visit_on(path, kind::any);
  recursive_.for_each_above(path, [&](std::string_view root) { visit_on(root, kind::recursive); });
}

std::size_t Table::watchers_on(std::string_view path) const {
  const auto found = paths_.find(path);
  return found == paths_.end() ? 0 : found->watches.size();
}

std::size_t Table::fire_events(const state::Change& change, Zxid zxid) {
  queued_ = 0;
  const Event own{zxid, event_for(change.type), change.path, *change.acl};
  begin_event();
  notify(change.path, change.type == ChangeType::removed ? kind::any : kind::any & ~kind::children, own);
  recursive_.for_each_above(change.path, [&](std::string_view root) { notify(root, kind::recursive, own); });

  if (change.type == ChangeType::data_changed) return queued_;
  const Event parents{zxid, EventType::children_changed, parent_of(change.path), *change.parent_acl};
  begin_event();
  notify(parents.path, kind::children | kind::persistent, parents);
  return queued_;
}

void Table::begin_event() {
  ++event_number_;
  encoded_.clear();
}

void Table::notify(std::string_view watched, Kinds kinds, const Event& event) {
  const auto found = paths_.find(watched);
  if (found == paths_.end() || (found->maybe & kinds) == 0) return;
  if (encoded_.empty()) write_event(encoded_, event.zxid, event.type, event.path);

  const Path& path = *found;
  const std::size_t queued_before = queued_;
  Kinds seen = 0;
  // From the back, because taking a watch away moves the last one into its place.
  for (std::size_t place = path.watches.size(); place-- > 0;) {
    const auto [watcher, has] = path.watches[place];
    seen |= has;
    if ((has & kinds) == 0) continue;
    const bool is_first = std::exchange(watcher->last_event, event_number_) != event_number_;
    if (is_first && event.acl.permits(watcher->caller, permission::read)) {
      outbox_.send(*watcher, encoded_.view());
      ++queued_;
    }
    if ((has & kinds & kind::once) != 0) take_away(path, place, kinds & kind::once);
  }
  path.maybe = seen;
  heat_.note(watched, queued_ - queued_before);
  drop_if_unwatched(path);
}

const Table::Watch* Table::find(const Watcher& watcher, const Path& path) const {
  const auto places = places_.find(&watcher);
  if (places == places_.end()) return nullptr;
  const auto place = places->second.find(&path);
  return place == places->second.end() ? nullptr : &path.watches[place->second];
}

void Table::take_away(const Path& path, std::size_t place, Kinds kinds) {
  Watch& watch = path.watches[place];
  const auto taken = static_cast<Kinds>(watch.kinds & kinds);
  if ((taken & kind::recursive) != 0) recursive_.remove(path.text);
  count_ -= std::popcount(taken);
  counts_[watch.watcher] -= std::popcount(taken);
  watch.kinds ^= taken;
  if (watch.kinds != 0) return;

  allowance_.give_back(*watch.watcher, cost_of(path.text));
  places_.at(watch.watcher).erase(&path);
  if (place + 1 < path.watches.size()) {
    watch = path.watches.back();
    places_.at(watch.watcher).at(&path) = static_cast<std::uint32_t>(place);
  }
  if (path.watches.size() == Heat::crowd) heat_.on_thinned(path.text);
  path.watches.pop_back();
}

void Table::drop_if_unwatched(const Path& path) {
  if (path.watches.empty()) paths_.erase(paths_.find(path));
}

}  // namespace rookery::watch
