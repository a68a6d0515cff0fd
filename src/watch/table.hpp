#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/container/node_hash_set.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "state/change.hpp"
#include "watch/heat.hpp"
#include "watch/roots.hpp"
#include "watch/watcher.hpp"

namespace rookery::watch {

/// A set of the four kinds of watch, which can all be on one path at once.
using Kinds = std::uint8_t;

namespace kind {
inline constexpr Kinds data = 1;  ///< Once. Set by exists too.
inline constexpr Kinds children = 2;
inline constexpr Kinds persistent = 4;
inline constexpr Kinds recursive = 8;
inline constexpr Kinds once = data | children;
inline constexpr Kinds any = 15;
}  // namespace kind

/// ZooKeeper's watches.
class Table {
 public:
  using Visit = std::function<void(const Watcher&, std::string_view watched_path, Kinds)>;

  Table(Outbox& outbox, Allowance& allowance, Heat& heat) : outbox_(outbox), allowance_(allowance), heat_(heat) {}

  /// False if the allowance has no room for it.
  [[nodiscard]] bool add(Watcher& watcher, std::string_view path, Kinds kinds);
  bool has(const Watcher& watcher, std::string_view path, Kinds kinds) const;
  /// False if it had none of them.
  bool remove(Watcher& watcher, std::string_view path, Kinds kinds);
  void remove_all(Watcher& watcher);

  /// Returns how many notifications it queued.
  std::size_t fire(const state::Change& change, Zxid zxid) {
    return paths_.empty() || change.type == ChangeType::acl_changed ? 0 : fire_events(change, zxid);
  }

  std::size_t count() const { return count_; }
  std::size_t count_of(const Watcher& watcher) const;
  void for_each(const Visit& visit) const;
  /// The watches on `path`, and the recursive ones above it.
  void for_each_on(std::string_view path, const Visit& visit) const;
  std::size_t watchers_on(std::string_view path) const;

 private:
  struct Watch {
    Watcher* watcher;
    Kinds kinds;
  };
  struct Path {
    explicit Path(std::string_view path) : text(path) {}

    std::string text;
    mutable absl::InlinedVector<Watch, 1> watches;
    mutable Kinds maybe = 0;  ///< Has at least the kinds of all the watches.
  };
  struct ByText {
    using is_transparent = void;
    static std::string_view text(const Path& path) { return path.text; }
    static std::string_view text(std::string_view path) { return path; }
    std::size_t operator()(const auto& path) const { return absl::Hash<std::string_view>()(text(path)); }
    bool operator()(const auto& left, const auto& right) const { return text(left) == text(right); }
  };
  struct Event {
    Zxid zxid;
    EventType type;
    std::string_view path;
    const state::SharedAcl& acl;
  };
  /// Where a watcher stands in the list of each path that it watches.
  using Places = absl::flat_hash_map<const Path*, std::uint32_t>;

  std::size_t fire_events(const state::Change& change, Zxid zxid);
  void begin_event();
  void notify(std::string_view watched, Kinds kinds, const Event& event);
  const Watch* find(const Watcher& watcher, const Path& path) const;
  void take_away(const Path& path, std::size_t place, Kinds kinds);
  void drop_if_unwatched(const Path& path);

  Outbox& outbox_;
  Allowance& allowance_;
  Heat& heat_;
  absl::node_hash_set<Path, ByText, ByText> paths_;
  absl::flat_hash_map<const Watcher*, Places> places_;
  absl::flat_hash_map<const Watcher*, std::size_t> counts_;
  Roots recursive_;
  std::size_t count_ = 0;

  std::size_t queued_ = 0;
  std::uint64_t event_number_ = 0;
  Buffer encoded_;  ///< The current event, encoded once for all who get it.
};

/// The event for a change other than of an ACL.
constexpr EventType event_for(ChangeType type) {
  if (type == ChangeType::added) return EventType::created;
  return type == ChangeType::removed ? EventType::deleted : EventType::data_changed;
}

}  // namespace rookery::watch
