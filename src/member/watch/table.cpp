#include "member/watch/table.hpp"

#include <bit>

#include "base/limits.hpp"
#include "rookery/path.hpp"

namespace rookery::watch {
namespace {

constexpr std::uint32_t last_seat = (1U << 24) - 1;

std::size_t cost_of(Watch watch, std::string_view path) {
  if (watch.kinds == 0) return 0;
  return limits::watch_overhead_bytes + (watch.pays_for_text ? path.size() : 0);
}

std::size_t number_of(unsigned kinds) { return static_cast<std::size_t>(std::popcount(kinds)); }

}  // namespace

Table::Table(state::Machine& machine, Outbox& outbox, Allowance& allowance, Heat& heat)
    : outbox_(outbox), allowance_(allowance), heat_(heat), paths_(machine.tree()) {
  machine.before_freeing([this](const state::Node& node) {
    if (count_ > 0) paths_.detach(node);
  });
}

bool Table::add(Watcher& watcher, std::string_view path, Kinds kinds) {
  const std::optional<PathId> known = paths_.find(path);
  const PathId id = known ? *known : paths_.add(path);
  if (id == audiences_.size()) audiences_.emplace_back();
  Audience& audience = audiences_[id];
  const std::uint32_t number = seat_for(watcher);
  Seat& seat = seats_[number];
  const auto [place, is_new] = seat.places.try_emplace(id, static_cast<std::uint32_t>(audience.size()));
  if (is_new) audience.push_back({.seat = number & last_seat});

  Watch& watch = audience.watches()[place->second];
  // A one-shot watch on a node ends with that node, so only other watches ever need the text of their path.
  const bool needs_text = !paths_.has_node(id) || (kinds & ~kind::once) != 0;
  const Watch wanted{watch.seat, static_cast<Kinds>((watch.kinds | kinds) & kind::any),
                     watch.pays_for_text || needs_text};
  const std::size_t bytes = cost_of(wanted, path) - cost_of(watch, path);
  if (!allowance_.take(watcher, bytes)) {
    if (is_new) {
      seat.places.erase(place);
      audience.pop_back();
      drop_if_unwatched(id);
    }
    return false;
  }

  if (is_new && audience.size() == Heat::crowd) heat_.on_crowded(path);
  const auto added = static_cast<Kinds>(kinds & ~watch.kinds);
  if ((added & kind::recursive) != 0) recursive_.add(path);
  count_ += number_of(added);
  seat.count += number_of(added);
  seat.bytes += bytes;
  watch = wanted;
  audience.set_maybe(audience.maybe() | kinds);
  return true;
}

bool Table::has(const Watcher& watcher, std::string_view path, Kinds kinds) const {
  return find(watcher, path, kinds).has_value();
}

bool Table::remove(Watcher& watcher, std::string_view path, Kinds kinds) {
  const std::optional<Place> place = find(watcher, path, kinds);
  if (!place) return false;
  take_away(*place, path, kinds);
  drop_if_unwatched(place->path);
  return true;
}

void Table::remove_all(Watcher& watcher) {
  const auto found = seat_by_watcher_.extract(&watcher);
  if (!found) return;
  const Seat seat = std::exchange(seats_[found.mapped()], {});
  free_seats_.push_back(found.mapped());
  count_ -= seat.count;
  allowance_.give_back(watcher, seat.bytes);
  for (const auto& [path, index] : seat.places) {
    if ((audiences_[path].watches()[index].kinds & kind::recursive) != 0) recursive_.remove(paths_.text_of(path));
    vacate({path, index});
    drop_if_unwatched(path);
  }
}

std::size_t Table::count_of(const Watcher& watcher) const {
  const auto found = seat_by_watcher_.find(&watcher);
  return found == seat_by_watcher_.end() ? 0 : seats_[found->second].count;
}

void Table::for_each(const Visit& visit) const {
  for (PathId id = 0; id < audiences_.size(); ++id) {
    if (audiences_[id].size() == 0) continue;
    const std::string path = paths_.text_of(id);
    for (const Watch watch : audiences_[id].watches()) visit(*seats_[watch.seat].watcher, path, watch.kinds);
  }
}

void Table::for_each_on(std::string_view path, const Visit& visit) const {
  const auto visit_on = [&](std::string_view watched, Kinds kinds) {
    const std::optional<PathId> id = paths_.find(watched);
    if (!id) return;
    for (const Watch watch : audiences_[*id].watches()) {
      if ((watch.kinds & kinds) != 0) visit(*seats_[watch.seat].watcher, watched, watch.kinds & kinds);
    }
  };
  visit_on(path, kind::any);
  recursive_.for_each_above(path, [&](std::string_view root) { visit_on(root, kind::recursive); });
}

std::size_t Table::watchers_on(std::string_view path) const {
  const std::optional<PathId> id = paths_.find(path);
  return id ? audiences_[*id].size() : 0;
}

std::size_t Table::fire_events(const state::Change& change, Zxid zxid) {
  const Event own{zxid, event_for(change.type), change.path, *change.acl};
  begin_event();
  std::size_t queued =
      notify(change.path, change.type == ChangeType::removed ? kind::any : kind::any & ~kind::children, own);
  recursive_.for_each_above(change.path, [&](std::string_view root) { queued += notify(root, kind::recursive, own); });
  if (change.type == ChangeType::data_changed) return queued;

  const Event parents{zxid, EventType::children_changed, parent_of(change.path), *change.parent_acl};
  begin_event();
  return queued + notify(parents.path, kind::children | kind::persistent, parents);
}

void Table::begin_event() {
  ++event_number_;
  encoded_.clear();
}

std::size_t Table::notify(std::string_view watched, Kinds kinds, const Event& event) {
  const std::optional<PathId> id = paths_.find(watched);
  if (!id) return 0;
  Audience& audience = audiences_[*id];
  if ((audience.maybe() & kinds) == 0) return 0;
  if (encoded_.empty()) write_event(encoded_, event.zxid, event.type, event.path);

  std::size_t queued = 0;
  Kinds seen = 0;
  std::span<const Watch> watches = audience.watches();
  // From the back, because taking a watch away moves the last one into its place.
  for (auto index = static_cast<std::uint32_t>(watches.size()); index-- > 0;) {
    const Watch watch = watches[index];
    seen |= watch.kinds;
    if ((watch.kinds & kinds) == 0) continue;
    Watcher& watcher = *seats_[watch.seat].watcher;
    const bool is_first = std::exchange(watcher.last_event, event_number_) != event_number_;
    if (is_first && event.acl.permits(watcher.caller, permission::read)) {
      outbox_.send(watcher, encoded_.view());
      ++queued;
    }
    if ((watch.kinds & kinds & kind::once) == 0) continue;
    take_away({*id, index}, watched, kinds & kind::once);
    watches = audience.watches();
  }
  audience.set_maybe(seen);
  heat_.note(watched, queued);
  if (event.type == EventType::created && !watches.empty()) paths_.attach(*id, watched);
  drop_if_unwatched(*id);
  return queued;
}

std::uint32_t Table::seat_for(Watcher& watcher) {
  const auto [found, is_new] = seat_by_watcher_.try_emplace(&watcher, static_cast<std::uint32_t>(seats_.size()));
  if (!is_new) return found->second;
  if (free_seats_.empty()) {
    ROOKERY_CHECK(found->second <= last_seat);
    seats_.emplace_back();
  } else {
    found->second = free_seats_.back();
    free_seats_.pop_back();
  }
  seats_[found->second].watcher = &watcher;
  return found->second;
}

std::optional<Table::Place> Table::find(const Watcher& watcher, std::string_view path, Kinds kinds) const {
  const std::optional<PathId> id = paths_.find(path);
  const auto seat = seat_by_watcher_.find(&watcher);
  if (!id || seat == seat_by_watcher_.end()) return std::nullopt;
  const auto& places = seats_[seat->second].places;
  const auto place = places.find(*id);
  if (place == places.end() || (audiences_[*id].watches()[place->second].kinds & kinds) == 0) return std::nullopt;
  return Place{*id, place->second};
}

void Table::take_away(Place place, std::string_view path, Kinds kinds) {
  Watch& watch = audiences_[place.path].watches()[place.index];
  Seat& seat = seats_[watch.seat];
  const auto taken = static_cast<Kinds>(watch.kinds & kinds);
  if ((taken & kind::recursive) != 0) recursive_.remove(path);
  count_ -= number_of(taken);
  seat.count -= number_of(taken);
  if (taken != watch.kinds) {
    watch.kinds = (watch.kinds ^ taken) & kind::any;
    return;
  }
  seat.bytes -= cost_of(watch, path);
  allowance_.give_back(*seat.watcher, cost_of(watch, path));
  seat.places.erase(place.path);
  vacate(place);
}

void Table::vacate(Place place) {
  Audience& audience = audiences_[place.path];
  if (place.index + 1 < audience.size()) {
    const Watch moved = audience.watches()[place.index] = audience.watches().back();
    seats_[moved.seat].places.at(place.path) = place.index;
  }
  if (audience.size() == Heat::crowd) heat_.on_thinned(paths_.text_of(place.path));
  audience.pop_back();
}

void Table::drop_if_unwatched(PathId path) {
  if (audiences_[path].size() > 0) return;
  audiences_[path].set_maybe(0);
  paths_.remove(path);
  if (paths_.empty()) audiences_.clear();
}

}  // namespace rookery::watch
