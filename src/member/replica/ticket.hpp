#pragma once

#include <compare>
#include <cstdint>

namespace rookery::replica {

/// Names one command that this member has proposed since it started. Commands are applied in the order of their
/// tickets. The default ticket comes before all others, and names no command.
struct Ticket {
  std::uint64_t batch = 0;  ///< The number of the batch, counted from 1.
  std::uint32_t index = 0;  ///< The command's position in that batch.

  auto operator<=>(const Ticket&) const = default;
  static void fields(auto& self, auto& visit) { visit(self.batch, self.index); }
};

}  // namespace rookery::replica
