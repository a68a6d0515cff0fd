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
#include "member/watch/event_sender.hpp"
#include "member/watch/hot_paths.hpp"
#include "member/watch/path_ids.hpp"
#include "member/watch/root_lengths.hpp"
#include "member/watch/watch_list.hpp"
#include "member/watch/watcher.hpp"

namespace rookery::watch {

/// The ZooKeeper watches of all the connections to this member: one-shot, persistent and recursive.
class Table {
 public:
  /// The path is valid only during the call.
  using Visit = std::function<void(const Watcher&, std::string_view watched_path, Kinds)>;

  /// The table registers a callback with `machine`, which must therefore execute nothing once the table is destroyed.
  Table(state::Machine& machine, EventSender& sender, Allowance& allowance, HotPaths& hot_paths);

  /// Returns false, and adds nothing, if the watch would exceed a limit on the memory of watches.
  [[nodiscard]] bool add(Watcher& watcher, std::string_view path, Kinds kinds);
  Kinds kinds_of(const Watcher& watcher, std::string_view path) const;
  bool has(const Watcher& watcher, std::string_view path, Kinds kinds) const {
    return (kinds_of(watcher, path) & kinds) != 0;
  }
  /// Returns false if the watcher had none of these kinds of watch on `path`.
  bool remove(Watcher& watcher, std::string_view path, Kinds kinds);
  /// The watches stop at once. If they are many, `tidy` frees their memory in slices.
  void remove_all(Watcher& watcher);
  void tidy();
  bool needs_tidying() const { return !abandoned_.empty(); }

  /// Triggers the watches that match `change`, which lies between the two cursors in the history. Returns false if the
  /// slice is over before all the recursive watches above the node have fired. `resume_firing` must then be called
  /// until it returns true, and no persistent or recursive watch may be added meanwhile.
  bool fire(const state::Change& change, Zxid zxid, Cursor begin, Cursor end, state::Slice& slice) {
    return count_ == 0 || change.type == ChangeType::acl_changed || start_firing({&change, zxid, begin, end}, slice);
  }
  bool resume_firing(state::Slice& slice);
  /// How many events have been added to outputs so far.
  std::uint64_t sent_events() const { return sent_events_; }

  /// The paths that have recursive watches.
  const RootLengths& recursive_roots() const { return recursive_; }
  std::size_t count() const { return count_; }
  std::size_t count_of(const Watcher& watcher) const;
  /// Visits all watches. Those on the same path are visited one after another.
  void for_each(const Visit& visit) const;
  /// The same in slices. Start with a `position` of 0. Each call visits whole paths until it has looked at about `most`
  /// watches, and moves the position on. Returns true at the end. A watch that is set meanwhile may be missed.
  bool for_each(std::uint32_t& position, std::size_t most, const Visit& visit) const;
  /// The same for the watches of one watcher.
  bool for_each_of(const Watcher& watcher, std::uint32_t& position, std::size_t most, const Visit& visit) const;
  /// Visits the watches on `path`, and the recursive watches on its ancestors.
  void for_each_on(std::string_view path, const Visit& visit) const;
  std::size_t watchers_on(std::string_view path) const;

 private:
  using PathId = PathIds::Id;
  /// The state of one watcher. A Watch names its watcher by the index of this slot, which is smaller than a pointer.
  struct Slot {
    Watcher* watcher = nullptr;  ///< Null while the watches of a watcher that has gone are being removed.
    absl::btree_map<PathId, std::uint32_t> places;  ///< For each watched path, the watcher's index in its WatchList.
    std::size_t count = 0;
    std::size_t bytes = 0;  ///< The memory that these watches count against the limits.
  };
  struct Firing {
    const state::Change* change = nullptr;
    Zxid zxid{};
    Cursor begin{};
    Cursor end{};
  };
  struct Event {
    EventType type;
    const state::SharedAcl& acl;
  };
  struct Place {
    PathId path;
    std::uint32_t index;
  };

  bool start_firing(const Firing& firing, state::Slice& slice);
  void begin_event(EventType type, std::string_view path, bool is_for_parent);
  void notify(std::string_view watched, Kinds kinds, const Event& event, state::Slice& slice);
  void note_change(Watcher& watcher, std::string_view path, Kinds kinds);

  std::uint32_t slot_for(Watcher& watcher);
  std::optional<Place> find(const Watcher& watcher, std::string_view path, Kinds kinds) const;
  void remove_kinds(Place place, std::string_view path, Kinds kinds);
  void erase_from_list(Place place);
  void drop_if_unwatched(PathId path);

  EventSender& sender_;
  Allowance& allowance_;
  HotPaths& hot_paths_;
  PathIds paths_;
  std::deque<WatchList> lists_;  ///< Indexed by PathId.
  std::vector<Slot> slots_;
  std::vector<std::uint32_t> free_slots_;
  std::vector<std::uint32_t> abandoned_;  ///< The slots whose watchers have gone, and whose watches have not.
  absl::flat_hash_map<const Watcher*, std::uint32_t> slot_by_watcher_;
  RootLengths recursive_;
  std::size_t count_ = 0;

  std::uint64_t event_number_ = 0;
  std::uint64_t sent_events_ = 0;
  Firing firing_;
  /// The ancestors of the changed node that may have recursive watches, and how many of them have been notified.
  std::vector<std::string_view> roots_;
  std::size_t notified_roots_ = 0;
};

/// Returns the type of the event that a change causes. A change of an ACL causes none, and must not be passed.
constexpr EventType event_for(ChangeType type) {
  if (type == ChangeType::added) return EventType::created;
  return type == ChangeType::removed ? EventType::deleted : EventType::data_changed;
}

}  // namespace rookery::watch
