#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "member/replica/safeguards.hpp"

namespace rookery::test {

/// A fault of the machines that no ensemble can survive. It shows that the checks can fail.
enum class Plant { none, disks_lie_about_syncs, wiped_disks_keep_their_ids, one_clock_races };

struct Report {
  std::string violation;     ///< Empty if all promises were kept.
  std::uint64_t digest = 0;  ///< Of the final state.
  // What the run got to.
  std::size_t writes = 0;
  std::size_t terms = 0;
  std::size_t snapshots = 0;
  std::size_t wipes = 0;
  std::size_t expiries = 0;
};

/// Makes an ensemble and its clients from the seed, does it harm for a while, and then sees that it recovers. It then
/// puts the ensemble through one lasting trouble, during which the healthy members must make progress.
Report simulate(std::uint64_t seed, Plant plant = Plant::none, std::optional<replica::Safeguard> waived = {});

}  // namespace rookery::test
