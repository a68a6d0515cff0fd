#include "member/replica/envelope.hpp"

#include <algorithm>
#include <cstdint>

#include "member/replica/libraft.hpp"
#include "member/replica/membership.hpp"
#include "member/replica/replica.pb.h"

namespace rookery::replica {
namespace {

/// No term, index or time in nanoseconds comes near this, and three numbers below it can be added without overflow.
constexpr std::int64_t max_number = std::int64_t{1} << 61;

bool is_in_range(std::uint64_t number) { return number < std::uint64_t{max_number}; }
bool is_in_range(std::int64_t number) { return number > -max_number && number < max_number; }

bool is_well_formed(const pb::Raft::Entry& entry) {
  if (entry.kind() == RAFT_CHANGE) return Membership::is_well_formed(entry.payload());
  return entry.kind() == RAFT_COMMAND || entry.kind() == RAFT_BARRIER;
}

bool is_well_formed(const pb::Raft& message) {
  if (!is_in_range(message.term()) || !is_in_range(message.index())) return false;
  if (message.type() != RAFT_APPEND_ENTRIES) return true;
  if (message.index() == 0 && message.log_term() != 0) return false;

  // Terms start at 1, never fall along the log, and do not pass the term of the leader.
  Term previous = std::max<Term>(message.log_term(), 1);
  for (const pb::Raft::Entry& entry : message.entries()) {
    if (entry.term() < previous || !is_well_formed(entry)) return false;
    previous = entry.term();
  }
  // Every log starts with the membership of the founders.
  const bool starts_log = message.index() == 0 && !message.entries().empty();
  return previous <= message.term() && (!starts_log || message.entries(0).kind() == RAFT_CHANGE);
}

}  // namespace

Lane lane_of(const pb::Envelope& envelope) {
  if (envelope.has_raft()) {
    const bool is_ordered = envelope.raft().type() == RAFT_APPEND_ENTRIES && !envelope.raft().is_keepalive();
    return is_ordered ? Lane::bulk : Lane::urgent;
  }
  const bool is_bulk =
      envelope.has_forward() || envelope.has_receipt_request() || envelope.has_chunk() || envelope.has_inquiry();
  return is_bulk ? Lane::bulk : Lane::urgent;
}

std::string* attached_field(pb::Envelope& envelope) {
  if (envelope.has_forward()) return envelope.mutable_forward();
  if (envelope.has_chunk()) return envelope.mutable_chunk()->mutable_records();
  const int entries = envelope.raft().entries_size();
  return entries > 0 ? envelope.mutable_raft()->mutable_entries(entries - 1)->mutable_payload() : nullptr;
}

bool is_well_formed(const pb::Envelope& envelope) {
  if (envelope.disk() == 0) return false;
  switch (envelope.body_case()) {
    case pb::Envelope::kRaft:
      return is_well_formed(envelope.raft());
    case pb::Envelope::kStatus:
      return is_in_range(envelope.status().echo()) && is_in_range(envelope.status().unreported_ns()) &&
             is_in_range(envelope.status().past_lease_ns());
    case pb::Envelope::kTouch:
      return is_in_range(envelope.touch().stamp());
    case pb::Envelope::kConfirm:
      return is_in_range(envelope.confirm().stamp());
    default:
      return true;
  }
}

}  // namespace rookery::replica
