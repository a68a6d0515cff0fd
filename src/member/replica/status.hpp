#pragma once

// The fields of a Status message that need converting. replica.proto describes the message.

#include <cstdint>

#include "base/time.hpp"
#include "member/replica/condition.hpp"

namespace rookery::replica {

namespace pb {
class Status;
}

/// A stamp is a time on the sender's clock. Other members never read it as a time of theirs: they only compare it with
/// the same sender's other stamps, or send it back.
inline std::int64_t stamp_of(Instant time) { return time.time_since_epoch().count(); }
inline Instant time_of(std::int64_t stamp) { return Instant(Instant::duration(stamp)); }

Condition read_condition(const pb::Status& status);
void write_condition(const Condition& condition, pb::Status& status);

/// For a status from a leader: the time on our clock as of which we can rely on the status. This is the time of our own
/// stamp that the leader has echoed, minus how long ago its leader lease ended, if it has.
Instant valid_as_of(const pb::Status& status, Instant now);

}  // namespace rookery::replica
