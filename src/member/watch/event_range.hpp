#pragma once

#include <cstdint>

namespace rookery::watch {

enum class Cursor : std::uint64_t;

/// A stretch of the history. A watcher that has fallen behind is owed every event in it that matches its persistent or
/// recursive watches.
///
/// A change causes up to two events: one for its node, and then one for the node's parent. So a range can begin or end
/// between the two events of one change.
struct EventRange {
  Cursor begin{};
  Cursor end{};
  bool begins_at_parent = false;    ///< The first change's event for its node is not in the range.
  bool ends_before_parent = false;  ///< The last change's event for the parent is not in the range.
  std::uint32_t number = 0;         ///< Counts one watcher's ranges from 1.
};

}  // namespace rookery::watch
