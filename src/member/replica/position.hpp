#pragma once

#include <string>
#include <string_view>

#include "base/durable.hpp"
#include "member/replica/membership.hpp"

namespace rookery::replica {

/// A place in the log, with the membership in force there.
struct Position {
  LogIndex index = 0;
  Term term = 0;
  LogIndex membership_index = 0;
  Membership membership;
  /// The checkpoint came from elsewhere, so a log that does not lead to it is void rather than damaged.
  bool replaces_log = false;
  /// The data was imported or restored, so the ensemble is founded only once a majority of its voters is there.
  bool awaits_majority = false;

  static Position decode(std::string_view record);
  std::string encode() const;
};

}  // namespace rookery::replica
