#pragma once

// The limits that no setting changes. docs/limits.md says what a client sees when it reaches each of them.

#include <cstddef>
#include <cstdint>

#include "base/time.hpp"

namespace rookery::limits {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;

// The next three limits decide the outcome of a write. All members must agree on them, so changing one needs a new
// behaviour version.

/// Each node and each ACL counts this much against maxTreeBytes, in addition to its path and data.
inline constexpr std::size_t record_overhead_bytes = 160;
/// The largest number that fits the ten digits of a sequential node's name. An eleven-digit number would sort before
/// the holder of a lock.
inline constexpr std::int64_t sequence_number = 9'999'999'999;
/// The largest ACL that a node can have. An ACL can be larger than the request that sets it, because each `auth` entry
/// is expanded to one entry for each of the caller's identities.
inline constexpr std::size_t acl_bytes = 1 * mib;

// Limits on one client connection.

inline constexpr Millis handshake_time{10'000};
inline constexpr std::size_t handshake_bytes = 1 * kib;
/// The total size of a connection's identities. They are copied into every batch that holds one of its writes.
inline constexpr std::size_t identity_bytes = 16 * kib;
/// The member stops taking a connection's requests while its unsent replies, plus the replies that it is still owed,
/// add up to this much.
inline constexpr std::size_t pause_bytes = 1 * mib;
/// Watch events, and reads that cannot be put off any longer, may add this much memory to the output of a paused
/// connection. Before that, events are left in the history instead. Beyond it, the connection is closed.
inline constexpr std::size_t backlog_bytes = 8 * mib;
/// When the member is short of buffer space, requests and replies above this size have to wait for space. With very
/// many connections, smaller ones may have to wait too.
inline constexpr std::size_t small_message_bytes = 16 * kib;
/// While others wait for buffer space, the member closes connections that hold some and have not moved for this long.
inline constexpr Millis stall_time{2'000};
/// A reply that is expected to be larger than this, and that lists many nodes, is made in slices.
inline constexpr std::size_t long_read_bytes = 512 * kib;

/// The most sessions in an ensemble. Sessions outlive their connections, so the limits on connections do not bound
/// them.
inline constexpr std::size_t sessions = 500'000;

// Watches and streams.

/// Each watch or stream counts this much against maxWatchBytes and maxConnectionWatchBytes, in addition to its path.
inline constexpr std::size_t watch_overhead_bytes = 96;
inline constexpr std::size_t stream_overhead_bytes = 512;
/// Streams and the catch-up of restored watches stop adding to a connection's output while this much is unsent, so that
/// they do not delay the connection's replies.
inline constexpr std::size_t paced_output_bytes = 64 * kib;
/// A stream with `latest` delivery ends its window early when the window has gathered `window_bytes`, or has scanned
/// `scan_records` changes in the history.
inline constexpr std::size_t window_bytes = 2 * mib;
inline constexpr std::size_t scan_records = 65'536;
/// A page of a node's children ends when it reaches this size.
inline constexpr std::size_t page_bytes = 512 * kib;

// Limits on inquiries, which are the requests that list the sessions, locks or watches of the whole ensemble.

/// The default and the maximum number of sessions, lock contenders or watches in one reply.
inline constexpr std::uint32_t usual_listed = 1'000;
inline constexpr std::uint32_t most_listed = 4'096;
inline constexpr std::uint32_t usual_hot_paths = 20;
inline constexpr std::uint32_t most_hot_paths = 200;
/// A member works on this many inquiries at once. Further inquiries wait.
inline constexpr std::size_t inquiries = 16;
/// How long a member waits for another member to answer its part of an inquiry.
inline constexpr Millis answer_time{2'000};
/// How long an operator's request to expire a session waits for its command to be applied.
inline constexpr Millis expiry_time{10'000};

// The write path.

inline constexpr std::size_t batch_bytes = 1 * mib;
/// A value above this size is copied in pieces, over several turns, wherever it goes: into the log, the tree, the
/// history and the checkpoint. Only a raised jute.maxbuffer allows such values.
inline constexpr std::size_t large_value_bytes = 2 * mib;
inline constexpr std::size_t copy_piece_bytes = 256 * kib;
/// A member has at most this many batches proposed and not yet applied. The number is small so that, under load,
/// commands gather into larger batches.
inline constexpr std::size_t batches_in_flight = 4;
/// A member stops taking writes from its connections while this many bytes of commands are waiting to be applied.
/// Clients that pipeline their writes are held back much earlier, by the WriteWindow.
inline constexpr std::size_t unapplied_bytes = 8 * mib;

}  // namespace rookery::limits
