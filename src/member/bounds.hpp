#pragma once

// Which of the bounds in docs/limits.md this member has reached, for its log, its metrics and `rookery status`.

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/log.hpp"
#include "base/roster.hpp"
#include "base/time.hpp"

namespace rookery::member {

/// The bounds at which a request is refused or a connection is closed. Those that only make a client wait are not here.
enum class Bound : std::uint8_t {
  tree_bytes,
  sequence_number,
  acl_bytes,
  reply_bytes,
  connection_watch_bytes,
  watch_bytes,
  buffer_bytes,
  backlog_bytes,
  request_bytes,
  identity_bytes,
  sessions,
  address_connections,
  connections,
  open_files,
};
inline constexpr std::size_t bound_count = static_cast<std::size_t>(Bound::open_files) + 1;

/// Returns the bound's key in zoo.cfg, or a name of the same style if it has no key.
std::string_view name_of(Bound bound);

/// Counts how often each bound is reached, and keeps the other members' reports of the same.
class Bounds {
 public:
  void note(Bound bound, Instant now);
  /// Also logs the refusal. Each bound has its own rate limit for log lines, so that many refusals at one bound cannot
  /// hide those at another.
  void note_refusal(Bound bound, std::string_view client_address, Instant now);
  std::uint64_t count(Bound bound) const { return tallies_[static_cast<std::size_t>(bound)].count; }

  /// Returns the bounds reached in the last ten minutes, as an encoded wire.pb.ReachedBounds. Empty if there are none.
  std::string report(Instant now) const;

  /// While there is something to report, the other members get a report once a second, so a lost report does no harm.
  bool is_report_due(Instant now) const { return now >= next_report_; }
  std::string take_due_report(Instant now);
  void on_report(MemberId from, std::string report, Instant now);
  /// Empty unless that member has sent a report in the last three seconds.
  std::string_view report_of(MemberId member, Instant now) const;

 private:
  struct Tally {
    std::uint64_t count = 0;
    Instant last;
    LogLimit lines;
  };
  struct Heard {
    Instant time;
    std::string report;
  };

  std::array<Tally, bound_count> tallies_;
  Instant next_report_ = Instant::max();
  std::map<MemberId, Heard> heard_;
};

}  // namespace rookery::member
