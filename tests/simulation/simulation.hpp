#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "member/replica/safeguards.hpp"

namespace rookery::test {

/// A defect of the machines that no ensemble can survive. Tests use these to show that the checks can fail.
enum class Defect { none, disks_lie_about_syncs, wiped_disks_keep_their_ids, one_clock_races, client_clocks_crawl };

struct Report {
  std::string violation;     ///< Empty if all promises were kept.
  std::uint64_t digest = 0;  ///< Of the final state.
  // These counts show that the run has exercised what it is meant to.
  std::size_t writes = 0;
  std::size_t terms = 0;
  std::size_t snapshots = 0;
  std::size_t wipes = 0;
  std::size_t expiries = 0;
  std::size_t expiries_told = 0;  ///< Attempts to resume a session that a member answered with "expired".
};

/// Makes an ensemble and its clients from the seed, injects random faults for 3 to 12 s, and checks that the ensemble
/// recovers. It then gives the ensemble one lasting fault, during which the healthy members must make progress.
Report simulate(std::uint64_t seed, Defect defect = Defect::none, std::optional<replica::Safeguard> waived = {});

}  // namespace rookery::test
