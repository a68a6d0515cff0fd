#include "member/state/origins.hpp"

#include <algorithm>

#include "member/state/legacy.hpp"

namespace rookery::state {

Origin Origins::of(MemberId member) const {
  const auto found = origins_.find(member);
  return found == origins_.end() ? Origin{} : found->second;
}

bool Origins::admit(const Batch& batch) {
  const Origin origin = of(batch.id.member);
  const bool is_next = batch.id.number == 0 ? batch.replaces == origin.id
                                            : batch.id.origin == origin.id && batch.id.number == origin.last_number + 1;
  if (!is_next) return false;
  if (batch.resets_behaviours) {
    for (auto& [member, other] : origins_) other.known_behaviour = 0;
  }
  origins_[batch.id.member] = {batch.id.origin, batch.id.number, batch.known_behaviour};
  return true;
}

wire::BehaviourVersion Origins::active_behaviour(const Roster& roster) const {
  wire::BehaviourVersion active = wire::latest_behaviour;
  for (const ServerLine& server : roster) {
    const Origin origin = of(server.id);
    if (origin.id == 0) continue;
    active = std::min(active, origin.known_behaviour != 0 ? origin.known_behaviour : legacy::behaviour_of(origin.id));
  }
  return active;
}

bool Origins::lacks_behaviours(const Roster& roster) const {
  return std::ranges::any_of(roster, [this](const ServerLine& server) {
    const Origin origin = of(server.id);
    return origin.id != 0 && origin.known_behaviour == 0;
  });
}

}  // namespace rookery::state
