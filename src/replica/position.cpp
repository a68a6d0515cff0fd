#include "replica/position.hpp"

#include "base/proto.hpp"
#include "replica/replica.pb.h"

namespace rookery::replica {

Position Position::decode(std::string_view record) {
  const auto stored = parse_own<pb::PositionRecord>(record);
  return {stored.index(), stored.term(), stored.membership_index(), stored.membership()};
}

void Position::write_to(RecordSet& records) const {
  pb::PositionRecord stored;
  stored.set_index(index);
  stored.set_term(term);
  stored.set_membership_index(membership_index);
  stored.set_membership(membership);
  put_record(records, Table::position, 0, stored);
}

}  // namespace rookery::replica
