#pragma once

// The HTTP limits that no setting changes. docs/limits.md says what a client sees when it reaches each of them.

#include "base/limits.hpp"

namespace rookery::limits {

inline constexpr std::size_t http_header_bytes = 16 * kib;
inline constexpr std::size_t http_headers = 100;
/// A connection's next request waits while this much output is unsent. Its socket is not read while this much input is
/// unparsed.
inline constexpr std::size_t http_pause_bytes = 64 * kib;
/// A connection with pipelined requests, or with much JSON to convert, yields to other work after this much time. The
/// same limit applies to a group of connections that wake together.
inline constexpr std::chrono::microseconds http_turn_time{200};
/// While this many requests have yielded in the middle of a conversion, further requests wait before they start one.
inline constexpr std::size_t http_conversions = 4;
/// A body or a node's data is parsed, converted or copied this many bytes at a time.
inline constexpr std::size_t http_piece_bytes = 48 * kib;

inline constexpr std::int64_t http_wait_ms = 600'000;
/// The most children or changes in one response.
inline constexpr std::int64_t http_items = 10'000;
/// A response takes no further transaction once its changes have reached this size.
inline constexpr std::size_t http_changes_bytes = 1 * mib;
/// A response fails if a single transaction makes its changes larger than this.
inline constexpr std::size_t http_transaction_bytes = 16 * mib;

}  // namespace rookery::limits
