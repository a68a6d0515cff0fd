#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/limits.hpp"
#include "member/watch/root_lengths.hpp"
#include "member/watch/watch_list.hpp"

namespace rookery::watch {

/// The changes that a watcher has made to its persistent and recursive watches while it was behind. With them, each
/// EventRange is read against the watches that were set at its time.
class WatchJournal {
 public:
  /// Notes that the watches on `path` are about to change. They were `kinds` up to the range with this number.
  void note(std::string_view path, Kinds kinds, std::uint32_t last_range) {
    std::vector<Before>& entries = by_path_[std::string(path)];
    if (!entries.empty() && entries.back().last_range == last_range) return;
    entries.push_back({last_range, kinds});
    if ((kinds & kind::recursive) != 0) recursive_.add(path);
    bytes_ += limits::watch_overhead_bytes + path.size();
  }

  /// Returns nothing if the watches on `path` have not changed since that range.
  std::optional<Kinds> kinds_in(std::uint32_t range, std::string_view path) const {
    const auto found = by_path_.find(absl::string_view(path.data(), path.size()));
    if (found == by_path_.end()) return std::nullopt;
    const auto entry = std::ranges::lower_bound(found->second, range, {}, &Before::last_range);
    return entry == found->second.end() ? std::nullopt : std::optional(entry->kinds);
  }

  /// The paths that have had a recursive watch.
  const RootLengths& recursive() const { return recursive_; }
  std::size_t bytes() const { return bytes_; }

 private:
  struct Before {
    std::uint32_t last_range;
    Kinds kinds;
  };

  absl::flat_hash_map<std::string, std::vector<Before>> by_path_;
  RootLengths recursive_;
  std::size_t bytes_ = 0;
};

}  // namespace rookery::watch
