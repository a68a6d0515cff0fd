#pragma once

// The bounds that no setting changes. docs/limits.md says what a client sees at each.

#include <cstddef>
#include <cstdint>

#include "base/time.hpp"

namespace rookery::limits {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;

// These decide the outcome of a write, so a change needs a new behaviour version.

/// Counted against maxTreeBytes for each node and ACL, beside its path and data.
inline constexpr std::size_t record_overhead_bytes = 160;
/// The most that ten digits hold. A longer number would sort before a lock's holder.
inline constexpr std::int64_t sequence_number = 9'999'999'999;
/// Each `auth` entry becomes one entry per identity, so an ACL can outgrow its request.
inline constexpr std::size_t acl_bytes = 1 * mib;

// A connection.

inline constexpr Millis handshake_time{10'000};
inline constexpr std::size_t handshake_bytes = 1 * kib;
/// Of all its identities, which travel with each batch that holds one of its writes.
inline constexpr std::size_t identity_bytes = 16 * kib;
/// No request is taken while unsent and promised replies come to this much.
inline constexpr std::size_t pause_bytes = 1 * mib;
/// Events, and reads that cannot wait any longer, may add this much to that. Then the connection is closed.
inline constexpr std::size_t backlog_bytes = 8 * mib;
/// When buffers run short, requests and replies above this size wait their turn...
inline constexpr std::size_t small_message_bytes = 16 * kib;
/// ...and connections that have been holding buffers for this long are closed.
inline constexpr Millis hoarding_time{1'000};

/// A connection whose reads each take long gives way to the others after this much time.
inline constexpr Millis turn_time{1};
/// Sessions outlive their connections, so the limits on those do not bound them.
inline constexpr std::size_t sessions = 500'000;

// Watches and streams.

/// Counted against the watch bounds, beside the path.
inline constexpr std::size_t watch_overhead_bytes = 96;
inline constexpr std::size_t stream_overhead_bytes = 512;
/// Streams and catch-up add nothing to a connection with this much unsent, so they do not delay its replies.
inline constexpr std::size_t paced_output_bytes = 64 * kib;
/// A `latest` window ends early at this size, or after this many changes in the history.
inline constexpr std::size_t window_bytes = 2 * mib;
inline constexpr std::size_t scan_records = 65'536;
/// A page of children ends at this size.
inline constexpr std::size_t page_bytes = 512 * kib;

// Questions about the whole ensemble.

/// Sessions, contenders or watches in one reply.
inline constexpr std::uint32_t usual_listed = 1'000;
inline constexpr std::uint32_t most_listed = 4'096;
inline constexpr std::uint32_t usual_hot_paths = 20;
inline constexpr std::uint32_t most_hot_paths = 200;
/// A member works on so many at once, and the others wait their turn.
inline constexpr std::size_t inquiries = 16;
/// For another member to answer, and for the log to take an order to expire a session.
inline constexpr Millis answer_time{2'000};
inline constexpr Millis expiry_time{10'000};

// The write path.

inline constexpr std::size_t batch_bytes = 1 * mib;
/// With only a few on their way, batches grow under load.
inline constexpr std::size_t batches_in_flight = 4;
/// Writes wait in their sockets while this much is yet to be applied.
inline constexpr std::size_t unapplied_bytes = 8 * mib;

}  // namespace rookery::limits
