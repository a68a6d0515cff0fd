#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/durable.hpp"

namespace rookery::replica {

/// The random id of a member's data folder. It is the server id that Raft uses.
///
/// Raft is unsafe if a server forgets its log or its vote. With this id none ever does: a member that has lost its disk
/// comes back as a new server, whose votes and acknowledgements do not count until it has been added. Its old id stays
/// in the membership as a dead voter until the leader removes it.
using DiskId = std::uint64_t;

/// One server in Raft's configuration: a data folder that holds the log.
struct RaftMember {
  DiskId disk = 0;
  MemberId id = 0;  ///< The N of `server.N`. Two entries share an id while a lost disk is being replaced.
  bool is_voter = false;

  bool operator==(const RaftMember&) const = default;
};

/// Raft's configuration: the servers that receive the log, and which of them vote. Operators do not change it directly.
/// They change the roster, and MembershipReconciler moves the membership towards the roster one step at a time.
struct Membership {
  /// A random id that the ensemble got when it was founded. It is 0 on a member that has no log yet.
  std::uint64_t ensemble = 0;
  std::vector<RaftMember> members;

  const RaftMember* find(DiskId disk) const;
  bool is_voter(DiskId disk) const;
  bool is_only_voter(DiskId disk) const { return is_voter(disk) && voters() == 1; }
  std::size_t voters() const;
  std::size_t majority() const { return voters() / 2 + 1; }

  /// Counts the voters for which `test(const RaftMember&)` is true.
  std::size_t count_voters(const auto& test) const {
    return std::ranges::count_if(members, [&](const RaftMember& member) { return member.is_voter && test(member); });
  }
  /// Whether `test(const RaftMember&)` is true for a majority of the voters.
  bool has_majority(const auto& test) const { return count_voters(test) >= majority(); }

  /// Uses libraft's encoding of a configuration.
  std::string encode() const;
  /// libraft's decoder reads past the end of damaged input, so the bytes must have passed a checksum or
  /// `is_well_formed`.
  static Membership decode(std::string_view encoded);
  /// Whether `encode` makes these bytes for some membership that has a voter.
  static bool is_well_formed(std::string_view encoded);

  bool operator==(const Membership&) const = default;
};

}  // namespace rookery::replica
