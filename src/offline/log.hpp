#pragma once

// ZooKeeper's log.* files.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "offline/image.hpp"
#include "offline/progress.hpp"

namespace rookery::offline {

struct Replayed {
  std::size_t transactions = 0;
  /// Where a last entry starts that a crash cut off, before it could be acknowledged.
  std::optional<std::size_t> torn_at;
};

/// Applies the entries above the image's `last_zxid`. Takes any bytes, and throws Failure on damage or a gap.
Replayed replay_log(std::string_view bytes, Image& image, const Progress& progress = no_progress);

/// What the header of a log's entry says.
struct Logged {
  enum class Kind : std::uint8_t { opens_session, closes_session, failed, writes };

  Zxid zxid{};
  SessionId session{};
  Kind kind = Kind::writes;
};

/// Visits the entries up to the first that is not whole. Takes any bytes.
void scan_log(std::string_view bytes, const std::function<void(const Logged&)>& visit);

/// Whether ZooKeeper gives out `next` right after `last`.
bool follows(Zxid next, Zxid last);

}  // namespace rookery::offline
