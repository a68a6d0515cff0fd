#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace rookery::watch {

/// Which watched paths have caused notifications in the last minute, and which have a crowd of watchers.
///
/// The counts are in a table of fixed size, at the cost of one probe for each watched path that a change concerns,
/// however many watch it. A path that is not in the table takes the place of the quietest of four, so a stream of
/// paths that fire once displaces only its own kind.
class Heat {
 public:
  /// Notifications are counted under this much of a path.
  static constexpr std::size_t path_bytes = 1'024;
  /// A path with a thousand watchers in an ensemble has at least this many on one of its members.
  static constexpr std::size_t crowd = 64;

  struct Figures {
    std::uint64_t changes = 0;
    std::uint64_t notifications = 0;
  };

  /// The calls of `note` that follow are about one change.
  void begin_change() { ++change_; }
  void note(std::string_view watched, std::size_t notifications) {
    if (notifications > 0) count(watched.substr(0, path_bytes), notifications);
  }
  /// Forgets what is older than a minute. Must be called every second or so.
  void age(Instant now);

  /// A path has gained its `crowd`th watcher, or is losing it.
  void on_crowded(std::string_view path);
  void on_thinned(std::string_view path);

  Figures of(std::string_view path) const;
  void for_each_notified(const std::function<void(std::string_view path)>& visit) const;
  void for_each_crowded(const std::function<void(std::string_view path)>& visit) const;

 private:
  static constexpr std::size_t set_count = 256;
  static constexpr std::size_t ways = 4;
  static constexpr std::size_t steps = 12;
  static constexpr Millis step_time{5'000};

  struct Slot {
    std::string path;
    std::uint64_t last_change = 0;
    std::array<Figures, steps> by_step{};
  };
  /// All that a probe compares is in its first cache line.
  struct alignas(64) Set {
    std::array<std::size_t, ways> hashes{};
    std::array<std::uint64_t, ways> notifications{};
    std::array<Slot, ways> slots;
  };

  void count(std::string_view path, std::size_t notifications);

  std::vector<Set> sets_;  ///< Empty until the first notification.
  std::uint64_t change_ = 0;
  std::int64_t step_ = 0;                          ///< Since the clock's epoch.
  absl::flat_hash_map<std::string, int> crowded_;  ///< Watches and streams each report a path on their own.
};

}  // namespace rookery::watch
