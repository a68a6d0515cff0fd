#pragma once

// HTTP's bounds that no setting changes. docs/limits.md says what a client sees at each.

#include "base/limits.hpp"

namespace rookery::limits {

inline constexpr std::size_t http_header_bytes = 16 * kib;
inline constexpr std::size_t http_headers = 100;
/// A connection's next request waits while this much is unsent, and its socket is not read with this much unparsed.
inline constexpr std::size_t http_pause_bytes = 64 * kib;
/// A connection with requests in line gives way to the others after this much time, as do all that wake at once.
inline constexpr std::chrono::microseconds http_turn_time{200};

inline constexpr std::int64_t http_wait_ms = 600'000;
/// Of children or changes in one answer.
inline constexpr std::int64_t http_items = 10'000;
/// An answer takes no more transactions once its changes have this size, and fails if one takes it past the next.
inline constexpr std::size_t http_changes_bytes = 1 * mib;
inline constexpr std::size_t http_transaction_bytes = 16 * mib;

}  // namespace rookery::limits
