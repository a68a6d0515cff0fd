#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/durable.hpp"
#include "member/replica/membership.hpp"

namespace rookery::replica {

/// A log entry's index and term, with the membership in force at that entry. Each checkpoint stores the position of the
/// last entry that it covers. Raft calls this the snapshot's metadata.
struct Position {
  LogIndex index = 0;
  Term term = 0;
  LogIndex membership_index = 0;
  Membership membership;
  /// The checkpoint was not made from this member's log: it was received, imported, restored or recovered. So if the
  /// stored log does not match the checkpoint, the log is discarded, and is not reported as damaged.
  bool replaces_log = false;
  /// The data was imported or restored, so its new ensemble is founded only once a majority of the listed voters has
  /// linked to this member.
  bool awaits_majority = false;

  static Position decode(std::string_view record);
  /// Like `decode`, for a record that another member has sent. Returns nothing if the record is malformed.
  static std::optional<Position> decode_received(std::string_view record);
  std::string encode() const;
};

}  // namespace rookery::replica
