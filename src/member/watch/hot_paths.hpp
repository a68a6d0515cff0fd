#pragma once

#include <absl/container/btree_map.h>

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"
#include "member/watch/work_meter.hpp"

namespace rookery::watch {

/// Tracks, for `rookery top`, which watched paths have caused notifications in the last minute and which paths have
/// many watchers.
///
/// The counts are in a four-way set-associative table of 1,024 paths. A change costs one probe for each watched path
/// that it triggers, however many watchers the path has. A new path evicts the one with the fewest notifications in its
/// set. So a flood of paths that each fire once evicts other such paths, and the busy paths stay.
class HotPaths {
 public:
  /// A longer path is cut to this length before its notifications are counted.
  static constexpr std::size_t path_bytes = 1'024;
  /// A path is popular on a member if it has at least this many watchers there. A path with 1,000 watchers in the whole
  /// ensemble is then popular on at least one member, if the ensemble has at most 15 members.
  static constexpr std::size_t popular_watchers = 64;

  struct Counts {
    std::uint64_t changes = 0;
    std::uint64_t notifications = 0;
  };

  /// All calls of `note` until the next `begin_change` count as one change.
  void begin_change() { ++change_; }
  void note(std::string_view watched, std::size_t notifications) {
    if (notifications > 0) count(watched.substr(0, path_bytes), notifications);
  }
  /// Drops the counts that are older than a minute. Must be called about once a second.
  void expire(Instant now);

  /// Called when the number of watches or of streams on a path reaches `popular_watchers`, and when it falls below that
  /// again.
  void add_popular(std::string_view path);
  void remove_popular(std::string_view path);

  Counts of(std::string_view path) const;
  void for_each_notified(const std::function<void(std::string_view path)>& visit) const;
  /// Visits the popular paths in order, starting at `next`. If the slice ends first, sets `next` to where to resume and
  /// returns false.
  bool for_each_popular(std::string& next, WorkMeter& work,
                        const std::function<void(std::string_view path)>& visit) const;

 private:
  static constexpr std::size_t set_count = 256;
  static constexpr std::size_t ways = 4;
  /// The minute is counted in 12 steps of 5 seconds.
  static constexpr std::size_t steps = 12;
  static constexpr Millis step_time{5'000};

  struct Slot {
    std::string path;
    std::uint64_t last_change = 0;
    std::array<Counts, steps> by_step{};
  };
  /// A probe compares only `hashes` and `notifications`, which together fill the first cache line.
  struct alignas(64) Set {
    std::array<std::size_t, ways> hashes{};
    std::array<std::uint64_t, ways> notifications{};
    std::array<Slot, ways> slots;
  };

  void count(std::string_view path, std::size_t notifications);

  std::vector<Set> sets_;  ///< Empty until the first notification.
  std::uint64_t change_ = 0;
  std::int64_t step_ = 0;  ///< The number of the current step, counted from the clock's epoch.
  /// The count is 2 if a path is popular with both watches and streams, because each reports it separately.
  absl::btree_map<std::string, int> popular_;
};

}  // namespace rookery::watch
