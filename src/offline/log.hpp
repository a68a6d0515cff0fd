#pragma once

// Reads ZooKeeper's transaction logs, the files named log.ZXID. Both functions are safe on arbitrary bytes.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "offline/progress.hpp"
#include "offline/zookeeper_state.hpp"

namespace rookery::offline {

struct Replayed {
  std::size_t transactions = 0;
  /// The offset of the last entry, if a crash cut that entry off. ZooKeeper cannot have acknowledged such an entry.
  std::optional<std::size_t> torn_at;
};

/// Applies the transactions that come after `zookeeper.last_zxid`. Throws Failure on damage or on a gap in the zxids.
Replayed replay_log(std::string_view bytes, ZooKeeperState& zookeeper, const Progress& progress = no_progress);

/// What the header of one transaction says.
struct EntrySummary {
  enum class Kind : std::uint8_t { opens_session, closes_session, failed, writes };

  Zxid zxid{};
  SessionId session{};
  Kind kind = Kind::writes;
};

/// Visits the entries in order, and stops before the first one that is incomplete or damaged.
void scan_log(std::string_view bytes, const std::function<void(const EntrySummary&)>& visit);

}  // namespace rookery::offline
