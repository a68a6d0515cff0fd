#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "member/state/machine.hpp"
#include "member/watch/audience.hpp"
#include "member/watch/heat.hpp"
#include "member/watch/paths.hpp"
#include "member/watch/roots.hpp"
#include "member/watch/watcher.hpp"

namespace rookery::watch {

/// ZooKeeper's watches.
class Table {
 public:
  /// The path is valid only during the call.
  using Visit = std::function<void(const Watcher&, std::string_view watched_path, Kinds)>;

  /// The machine must execute nothing once the table is gone.
  Table(state::Machine& machine, Outbox& outbox, Allowance& allowance, Heat& heat);

  /// False if the allowance has no room for it.
  [[nodiscard]] bool add(Watcher& watcher, std::string_view path, Kinds kinds);
  bool has(const Watcher& watcher, std::string_view path, Kinds kinds) const;
  /// False if it had none of them.
  bool remove(Watcher& watcher, std::string_view path, Kinds kinds);
  void remove_all(Watcher& watcher);

  /// Returns how many notifications it queued.
  std::size_t fire(const state::Change& change, Zxid zxid) {
    return count_ == 0 || change.type == ChangeType::acl_changed ? 0 : fire_events(change, zxid);
  }

  std::size_t count() const { return count_; }
  std::size_t count_of(const Watcher& watcher) const;
  /// The watches on a path come together.
  void for_each(const Visit& visit) const;
  /// The watches on `path`, and the recursive ones above it.
  void for_each_on(std::string_view path, const Visit& visit) const;
  std::size_t watchers_on(std::string_view path) const;

 private:
  using PathId = Paths::Id;
  struct Seat {
    Watcher* watcher = nullptr;
    absl::btree_map<PathId, std::uint32_t> places;  ///< Where it stands in the audience of each path that it watches.
    std::size_t count = 0;
    std::size_t bytes = 0;  ///< Taken from the allowance.
  };
  struct Event {
    Zxid zxid;
    EventType type;
    std::string_view path;
    const state::SharedAcl& acl;
  };
  struct Place {
    PathId path;
    std::uint32_t index;
  };

  std::size_t fire_events(const state::Change& change, Zxid zxid);
  void begin_event();
  std::size_t notify(std::string_view watched, Kinds kinds, const Event& event);

  std::uint32_t seat_for(Watcher& watcher);
  std::optional<Place> find(const Watcher& watcher, std::string_view path, Kinds kinds) const;
  void take_away(Place place, std::string_view path, Kinds kinds);
  void vacate(Place place);
  void drop_if_unwatched(PathId path);

  Outbox& outbox_;
  Allowance& allowance_;
  Heat& heat_;
  Paths paths_;
  std::deque<Audience> audiences_;  ///< By path.
  std::vector<Seat> seats_;
  std::vector<std::uint32_t> free_seats_;
  absl::flat_hash_map<const Watcher*, std::uint32_t> seat_by_watcher_;
  Roots recursive_;
  std::size_t count_ = 0;

  std::uint64_t event_number_ = 0;
  Buffer encoded_;  ///< The current event, encoded once for all who get it.
};

/// The event for a change other than of an ACL.
constexpr EventType event_for(ChangeType type) {
  if (type == ChangeType::added) return EventType::created;
  return type == ChangeType::removed ? EventType::deleted : EventType::data_changed;
}

}  // namespace rookery::watch
