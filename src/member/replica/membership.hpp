#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/durable.hpp"

namespace rookery::replica {

/// The random id of a member's data folder.
///
/// Raft knows members by this, and not by their ids. A member that has lost its disk is then simply a stranger,
/// whose votes and acknowledgements nobody counts, beside a dead voter: there is no forgetfulness to guard against.
using DiskId = std::uint64_t;

/// One server in Raft's configuration: a data folder that holds the log.
struct RaftMember {
  DiskId disk = 0;
  MemberId id = 0;  ///< The N of `server.N`. Two entries share an id while a lost disk is being replaced.
  bool is_voter = false;

  bool operator==(const RaftMember&) const = default;
};

/// Who holds the log at present. The MembershipReconciler moves it, one step at a time, towards the roster.
struct Membership {
  std::uint64_t ensemble = 0;  ///< Random, from its founding. 0 for a member that has no log yet.
  std::vector<RaftMember> members;

  const RaftMember* find(DiskId disk) const;
  bool votes(DiskId disk) const;
  std::size_t voters() const;
  std::size_t majority() const { return voters() / 2 + 1; }
  bool is_only_voter(DiskId disk) const { return votes(disk) && voters() == 1; }

  /// As libraft encodes a configuration. `decode` takes only bytes that a checksum has guarded.
  std::string encode() const;
  static Membership decode(std::string_view encoded);

  bool operator==(const Membership&) const = default;
};

}  // namespace rookery::replica
