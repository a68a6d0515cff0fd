#include "member/replica/position.hpp"

#include "base/proto.hpp"
#include "member/replica/replica.pb.h"

namespace rookery::replica {

Position Position::decode(std::string_view record) {
  const auto stored = parse_own<pb::PositionRecord>(record);
  return {stored.index(),
          stored.term(),
          stored.membership_index(),
          Membership::decode(stored.membership()),
          stored.replaces_log(),
          stored.awaits_majority()};
}

std::optional<Position> Position::decode_received(std::string_view record) {
  pb::PositionRecord stored;
  if (!parse(stored, record) || !Membership::is_well_formed(stored.membership())) return std::nullopt;
  return decode(record);
}

std::string Position::encode() const {
  pb::PositionRecord stored;
  stored.set_index(index);
  stored.set_term(term);
  stored.set_membership_index(membership_index);
  stored.set_membership(membership.encode());
  stored.set_replaces_log(replaces_log);
  stored.set_awaits_majority(awaits_majority);
  return stored.SerializeAsString();
}

}  // namespace rookery::replica
