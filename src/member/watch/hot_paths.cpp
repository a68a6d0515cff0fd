#include "member/watch/hot_paths.hpp"

#include <absl/hash/hash.h>

#include <algorithm>
#include <utility>

#include "base/check.hpp"

namespace rookery::watch {
namespace {

std::size_t hash_of(std::string_view path) { return absl::Hash<std::string_view>()(path); }

}  // namespace

void HotPaths::count(std::string_view path, std::size_t notifications) {
  if (sets_.empty()) sets_.resize(set_count);
  const std::size_t hash = hash_of(path);
  Set& set = sets_[hash % set_count];
  std::size_t way = std::ranges::find(set.hashes, hash) - set.hashes.begin();
  if (way == ways) {
    way = std::ranges::min_element(set.notifications) - set.notifications.begin();
    set.hashes[way] = hash;
    set.notifications[way] = 0;
    set.slots[way].path.assign(path);
    set.slots[way].last_change = 0;
    set.slots[way].by_step = {};
  }
  Slot& slot = set.slots[way];
  Counts& current = slot.by_step[step_ % steps];
  set.notifications[way] += notifications;
  current.notifications += notifications;
  if (slot.last_change != change_) ++current.changes;
  slot.last_change = change_;
}

void HotPaths::expire(Instant now) {
  const std::int64_t reached = now.time_since_epoch() / step_time;
  step_ = std::max(step_, reached - std::int64_t{steps});
  while (step_ < reached) {
    ++step_;
    const std::size_t oldest = step_ % steps;
    for (Set& set : sets_) {
      for (std::size_t way = 0; way < ways; ++way)
        set.notifications[way] -= std::exchange(set.slots[way].by_step[oldest], {}).notifications;
    }
  }
}

void HotPaths::add_popular(std::string_view path) { ++popular_[std::string(path)]; }

void HotPaths::remove_popular(std::string_view path) {
  const auto found = popular_.find(std::string(path));
  ROOKERY_CHECK(found != popular_.end());
  --found->second;
  if (found->second == 0) popular_.erase(found);
}

HotPaths::Counts HotPaths::of(std::string_view path) const {
  if (sets_.empty()) return {};
  const std::size_t hash = hash_of(path.substr(0, path_bytes));
  const Set& set = sets_[hash % set_count];
  const std::size_t way = std::ranges::find(set.hashes, hash) - set.hashes.begin();
  if (way == ways) return {};
  Counts sum{.notifications = set.notifications[way]};
  for (const Counts& step : set.slots[way].by_step) sum.changes += step.changes;
  return sum;
}

void HotPaths::for_each_notified(const std::function<void(std::string_view path)>& visit) const {
  for (const Set& set : sets_) {
    for (std::size_t way = 0; way < ways; ++way) {
      if (set.notifications[way] > 0) visit(set.slots[way].path);
    }
  }
}

bool HotPaths::for_each_popular(std::string& next, WorkMeter& work,
                                const std::function<void(std::string_view path)>& visit) const {
  for (auto entry = popular_.lower_bound(next); entry != popular_.end(); ++entry) {
    if (work.is_slice_over()) {
      next = entry->first;
      return false;
    }
    work.add(WorkMeter::for_path(entry->first));
    visit(entry->first);
  }
  return true;
}

}  // namespace rookery::watch
