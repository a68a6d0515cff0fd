#pragma once

#include <cstddef>

namespace rookery::watch {

/// What the clients at one address hold on this member, of the things that all clients share.
struct AddressUse {
  std::size_t buffer_bytes = 0;
  std::size_t large_buffer_bytes = 0;  ///< The part of `buffer_bytes` that large requests and replies take.
  std::size_t watch_bytes = 0;
  std::size_t sessions = 0;
};

/// Whether an address that holds `own` of a shared thing may take more, if `left` would be free afterwards.
///
/// One address can take seven eighths of what the others have left. So an address that serves all clients, such as a
/// proxy's, is hardly restricted, and yet something remains for the next address, however greedy the earlier ones are.
constexpr bool is_within_share(std::size_t own, std::size_t left) { return own / 7 <= left; }

}  // namespace rookery::watch
