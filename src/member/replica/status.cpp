#include "member/replica/status.hpp"

#include <algorithm>

#include "member/replica/replica.pb.h"

namespace rookery::replica {

Condition read_condition(const pb::Status& status) {
  const pb::Status::Condition& fields = status.condition();
  return {.readiness = static_cast<Readiness>(fields.readiness()),
          .ailment = static_cast<Ailment>(fields.ailment()),
          .is_strained = fields.is_strained(),
          .has_slow_log = fields.has_slow_log(),
          .is_lagging = fields.is_lagging(),
          .is_in_touch = fields.is_in_touch()};
}

void write_condition(const Condition& condition, pb::Status& status) {
  pb::Status::Condition& fields = *status.mutable_condition();
  fields.set_readiness(static_cast<std::uint32_t>(condition.readiness));
  fields.set_ailment(static_cast<std::uint32_t>(condition.ailment));
  fields.set_is_strained(condition.is_strained);
  fields.set_has_slow_log(condition.has_slow_log);
  fields.set_is_lagging(condition.is_lagging);
  fields.set_is_in_touch(condition.is_in_touch);
}

Instant valid_as_of(const pb::Status& status, Instant now) {
  return std::min(time_of(status.echo()), now) - Instant::duration(status.past_lease_ns());
}

}  // namespace rookery::replica
