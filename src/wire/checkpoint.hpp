#pragma once

// How the super user reads a checkpoint, for a backup. docs/protocol.md describes the exchange.

#include <cstdint>
#include <string_view>

#include "base/durable.hpp"
#include "wire/records.hpp"

namespace rookery::wire {

/// The int that starts the reply. `records` is followed by one or more CheckpointRecord, and the others by nothing.
enum class CheckpointPart : std::int32_t { not_yet = 0, records = 1, end = 2 };

struct CheckpointRecord {
  Table table{};
  std::uint64_t id = 0;
  std::string_view value;

  static void fields(auto& self, auto& visit) { visit(self.table, self.id, self.value); }
};

}  // namespace rookery::wire
