#include "member/watch/table.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/limits.hpp"
#include "rookery/path.hpp"

namespace rookery::watch {
namespace {

/// Watch::slot has 24 bits.
constexpr std::uint32_t last_slot = (1U << 24) - 1;

/// Building this many bytes of a path takes about as long as visiting one watch.
constexpr std::size_t path_bytes_per_visit = 64;

std::size_t cost_of(Watch watch, std::string_view path) {
  if (watch.kinds == 0) return 0;
  return limits::watch_overhead_bytes + (watch.is_charged_for_path ? path.size() : 0);
}

std::size_t number_of(unsigned kinds) { return static_cast<std::size_t>(std::popcount(kinds)); }

}  // namespace

Table::Table(state::Machine& machine, EventSender& sender, Allowance& allowance, HotPaths& hot_paths)
    : sender_(sender), allowance_(allowance), hot_paths_(hot_paths), paths_(machine.tree()) {
  machine.before_freeing([this](const state::Node& node) {
    if (!paths_.empty()) paths_.detach(node);
  });
}

bool Table::add(Watcher& watcher, std::string_view path, Kinds kinds) {
  const std::optional<PathId> known = paths_.find(path);
  const PathId id = known ? *known : paths_.add(path);
  if (id == lists_.size()) lists_.emplace_back();
  WatchList& list = lists_[id];
  const std::uint32_t number = slot_for(watcher);
  Slot& slot = slots_[number];
  const auto [place, is_new] = slot.places.try_emplace(id, static_cast<std::uint32_t>(list.size()));
  if (is_new) list.push_back({.slot = number & last_slot});

  Watch& watch = list.watches()[place->second];
  // A one-shot watch on an existing node fires when that node is removed, so its path never has to be stored as text.
  const bool needs_text = !paths_.has_node(id) || (kinds & ~kind::once) != 0;
  const Watch wanted{watch.slot, static_cast<Kinds>((watch.kinds | kinds) & kind::any),
                     watch.is_charged_for_path || needs_text};
  const std::size_t bytes = cost_of(wanted, path) - cost_of(watch, path);
  if (!allowance_.take(watcher, bytes)) {
    if (is_new) {
      slot.places.erase(place);
      list.pop_back();
      drop_if_unwatched(id);
    }
    return false;
  }

  if (is_new && list.size() == HotPaths::popular_watchers) hot_paths_.add_popular(path);
  const auto added = static_cast<Kinds>(kinds & ~watch.kinds);
  if ((added & kind::lasting) != 0) note_change(watcher, path, watch.kinds);
  if ((added & kind::recursive) != 0) recursive_.add(path);
  count_ += number_of(added);
  slot.count += number_of(added);
  slot.bytes += bytes;
  watch = wanted;
  list.set_possible_kinds(list.possible_kinds() | kinds);
  return true;
}

Kinds Table::kinds_of(const Watcher& watcher, std::string_view path) const {
  const std::optional<Place> place = find(watcher, path, kind::any);
  return place ? lists_[place->path].watches()[place->index].kinds : Kinds{0};
}

bool Table::remove(Watcher& watcher, std::string_view path, Kinds kinds) {
  const std::optional<Place> place = find(watcher, path, kinds);
  if (!place) return false;
  const Kinds before = lists_[place->path].watches()[place->index].kinds;
  if ((before & kinds & kind::lasting) != 0) note_change(watcher, path, before);
  remove_kinds(*place, path, kinds);
  drop_if_unwatched(place->path);
  return true;
}

/// Must be called before a persistent or recursive watch is added or removed. `kinds` are the watches until now.
void Table::note_change(Watcher& watcher, std::string_view path, Kinds kinds) {
  if (!watcher.output.is_behind()) return;
  watcher.output.end_range();
  if (!watcher.journal) watcher.journal = std::make_unique<WatchJournal>();
  watcher.journal->note(path, kinds, watcher.output.last_range_number());
}

void Table::remove_all(Watcher& watcher) {
  const auto found = slot_by_watcher_.extract(&watcher);
  if (!found) return;
  Slot& slot = slots_[found.mapped()];
  slot.watcher = nullptr;
  count_ -= std::exchange(slot.count, 0);
  allowance_.give_back(watcher, std::exchange(slot.bytes, 0));
  const bool was_tidy = abandoned_.empty();
  abandoned_.push_back(found.mapped());
  if (was_tidy) tidy();
}

void Table::tidy() {
  constexpr std::size_t slice_watches = 1'024;
  for (std::size_t done = 0; !abandoned_.empty() && done < slice_watches; ++done) {
    auto& places = slots_[abandoned_.back()].places;
    if (places.empty()) {
      free_slots_.push_back(abandoned_.back());
      abandoned_.pop_back();
      continue;
    }
    const auto last = std::prev(places.end());
    const auto [id, index] = *last;
    places.erase(last);
    if ((lists_[id].watches()[index].kinds & kind::recursive) != 0) {
      const std::string path = paths_.text_of(id);
      done += path.size() / path_bytes_per_visit;
      recursive_.remove(path);
    }
    erase_from_list({id, index});
    drop_if_unwatched(id);
  }
}

std::size_t Table::count_of(const Watcher& watcher) const {
  const auto found = slot_by_watcher_.find(&watcher);
  return found == slot_by_watcher_.end() ? 0 : slots_[found->second].count;
}

void Table::for_each(const Visit& visit) const {
  std::uint32_t position = 0;
  for_each(position, std::numeric_limits<std::size_t>::max(), visit);
}

bool Table::for_each(std::uint32_t& position, std::size_t most, const Visit& visit) const {
  for (std::size_t seen = 0; position < lists_.size() && seen < most; ++position) {
    const WatchList& list = lists_[position];
    seen += std::max<std::size_t>(list.size(), 1);
    if (list.size() == 0) continue;
    const std::string path = paths_.text_of(position);
    seen += path.size() / path_bytes_per_visit;
    for (const Watch watch : list.watches()) {
      if (const Watcher* watcher = slots_[watch.slot].watcher) visit(*watcher, path, watch.kinds);
    }
  }
  return position >= lists_.size();
}

bool Table::for_each_of(const Watcher& watcher, std::uint32_t& position, std::size_t most, const Visit& visit) const {
  const auto slot = slot_by_watcher_.find(&watcher);
  if (slot == slot_by_watcher_.end()) return true;
  const auto& places = slots_[slot->second].places;
  auto next = places.lower_bound(position);
  for (std::size_t seen = 0; next != places.end() && seen < most; ++next) {
    const auto [id, index] = *next;
    const std::string path = paths_.text_of(id);
    seen += 1 + path.size() / path_bytes_per_visit;
    visit(watcher, path, lists_[id].watches()[index].kinds);
    position = id + 1;
  }
  return next == places.end();
}

void Table::for_each_on(std::string_view path, const Visit& visit) const {
  const auto visit_on = [&](std::string_view watched, Kinds kinds) {
    const std::optional<PathId> id = paths_.find(watched);
    if (!id) return;
    for (const Watch watch : lists_[*id].watches()) {
      const Watcher* watcher = slots_[watch.slot].watcher;
      if (watcher != nullptr && (watch.kinds & kinds) != 0) visit(*watcher, watched, watch.kinds & kinds);
    }
  };
  visit_on(path, kind::any);
  recursive_.for_each_above(path, [&](std::string_view root) { visit_on(root, kind::recursive); });
}

std::size_t Table::watchers_on(std::string_view path) const {
  const std::optional<PathId> id = paths_.find(path);
  return id ? lists_[*id].size() : 0;
}

bool Table::start_firing(const Firing& firing, state::Slice& slice) {
  firing_ = firing;
  const state::Change& change = *firing.change;
  begin_event(event_for(change.type), change.path, /*is_for_parent=*/false);
  const Kinds kinds = change.type == ChangeType::removed ? kind::any : kind::any & ~kind::children;
  notify(change.path, kinds, {event_for(change.type), *change.acl}, slice);

  roots_.clear();
  notified_roots_ = 0;
  recursive_.for_each_above(change.path, [this](std::string_view root) { roots_.push_back(root); });
  return resume_firing(slice);
}

bool Table::resume_firing(state::Slice& slice) {
  const state::Change& change = *firing_.change;
  while (notified_roots_ < roots_.size()) {
    notify(roots_[notified_roots_], kind::recursive, {event_for(change.type), *change.acl}, slice);
    ++notified_roots_;
    if (slice.is_over() && notified_roots_ < roots_.size()) return false;
  }
  if (change.type != ChangeType::data_changed) {
    const std::string_view parent = parent_of(change.path);
    begin_event(EventType::children_changed, parent, /*is_for_parent=*/true);
    notify(parent, kind::children | kind::persistent, {EventType::children_changed, *change.parent_acl}, slice);
  }
  sender_.end_event();
  return true;
}

void Table::begin_event(EventType type, std::string_view path, bool is_for_parent) {
  ++event_number_;
  sender_.end_event();
  sender_.begin_event(firing_.zxid, type, path, {firing_.begin, firing_.end, is_for_parent, !is_for_parent});
}

void Table::notify(std::string_view watched, Kinds kinds, const Event& event, state::Slice& slice) {
  slice.add(watched.size() / path_bytes_per_visit);
  const std::optional<PathId> id = paths_.find(watched);
  if (!id) return;
  WatchList& list = lists_[*id];
  if ((list.possible_kinds() & kinds) == 0) return;
  sender_.encode();

  std::size_t sent = 0;
  Kinds seen = 0;
  std::span<const Watch> watches = list.watches();
  slice.add(watches.size() / ((list.possible_kinds() & kind::once) != 0 ? 4 : 32));
  // The loop runs backwards, because removing a watch moves the last one into its place.
  for (auto remaining = static_cast<std::uint32_t>(watches.size()); remaining > 0; --remaining) {
    const std::uint32_t index = remaining - 1;
    const Watch watch = watches[index];
    seen |= watch.kinds;
    const auto matched = static_cast<Kinds>(watch.kinds & kinds);
    Watcher* const watcher = slots_[watch.slot].watcher;
    if (matched == 0 || watcher == nullptr) continue;
    // The watch goes first, because its event may need the memory that this frees.
    if ((matched & kind::once) != 0) {
      remove_kinds({*id, index}, watched, kinds & kind::once);
      watches = list.watches();
    }
    if (watcher->last_event == event_number_) continue;
    watcher->last_event = event_number_;
    if (!event.acl.is_public()) slice.add_acl_check(watcher->caller.identities.size());
    if (event.acl.permits(watcher->caller, permission::read)) {
      sender_.send(*watcher, (matched & kind::lasting) != 0);
      ++sent;
    } else if (event.type == EventType::children_changed) {
      watcher->output.end_range();  // The EventFeeder could not tell that this event was withheld.
    }
  }
  list.set_possible_kinds(seen);
  sent_events_ += sent;
  hot_paths_.note(watched, sent);
  if (event.type == EventType::created && !watches.empty()) paths_.attach(*id, watched);
  drop_if_unwatched(*id);
}

std::uint32_t Table::slot_for(Watcher& watcher) {
  const auto [found, is_new] = slot_by_watcher_.try_emplace(&watcher, static_cast<std::uint32_t>(slots_.size()));
  if (!is_new) return found->second;
  if (free_slots_.empty()) {
    ROOKERY_CHECK(found->second <= last_slot);
    slots_.emplace_back();
  } else {
    found->second = free_slots_.back();
    free_slots_.pop_back();
  }
  slots_[found->second].watcher = &watcher;
  return found->second;
}

std::optional<Table::Place> Table::find(const Watcher& watcher, std::string_view path, Kinds kinds) const {
  const std::optional<PathId> id = paths_.find(path);
  const auto slot = slot_by_watcher_.find(&watcher);
  if (!id || slot == slot_by_watcher_.end()) return std::nullopt;
  const auto& places = slots_[slot->second].places;
  const auto place = places.find(*id);
  if (place == places.end() || (lists_[*id].watches()[place->second].kinds & kinds) == 0) return std::nullopt;
  return Place{*id, place->second};
}

void Table::remove_kinds(Place place, std::string_view path, Kinds kinds) {
  Watch& watch = lists_[place.path].watches()[place.index];
  Slot& slot = slots_[watch.slot];
  const auto taken = static_cast<Kinds>(watch.kinds & kinds);
  if ((taken & kind::recursive) != 0) recursive_.remove(path);
  count_ -= number_of(taken);
  slot.count -= number_of(taken);
  if (taken != watch.kinds) {
    watch.kinds = (watch.kinds ^ taken) & kind::any;
    return;
  }
  slot.bytes -= cost_of(watch, path);
  allowance_.give_back(*slot.watcher, cost_of(watch, path));
  slot.places.erase(place.path);
  erase_from_list(place);
}

void Table::erase_from_list(Place place) {
  WatchList& list = lists_[place.path];
  if (place.index + 1 < list.size()) {
    const Watch moved = list.watches().back();
    list.watches()[place.index] = moved;
    slots_[moved.slot].places.at(place.path) = place.index;
  }
  if (list.size() == HotPaths::popular_watchers) hot_paths_.remove_popular(paths_.text_of(place.path));
  list.pop_back();
}

void Table::drop_if_unwatched(PathId path) {
  if (lists_[path].size() > 0) return;
  lists_[path].set_possible_kinds(0);
  paths_.remove(path);
  if (paths_.empty()) lists_.clear();
}

}  // namespace rookery::watch
