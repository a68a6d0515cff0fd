#pragma once

// Converts libraft's messages to and from the form in which members send them. These functions only copy fields. The
// driver makes the corrections that libraft needs.

#include <span>

#include "member/replica/libraft.hpp"
#include "member/replica/membership.hpp"

namespace rookery::replica {

namespace pb {
class Raft;
}

raft_message decode_request_vote(const pb::Raft& message, DiskId candidate);
raft_message decode_request_vote_result(const pb::Raft& message);
/// Ignores the entries of `header`. The result points to `entries` instead.
raft_message decode_append_entries(const pb::Raft& header, std::span<raft_entry> entries);
raft_message decode_append_entries_result(const pb::Raft& message);
raft_message decode_timeout_now(const pb::Raft& message);

/// An AppendEntries comes out without entries, because libraft stores no payloads. InstallSnapshot is never sent.
pb::Raft encode(const raft_message& message);

}  // namespace rookery::replica
