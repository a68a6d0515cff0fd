#include "member/replica/proposer.hpp"

#include <fmt/core.h>

namespace rookery::replica {

Ticket Proposer::propose(const state::Caller& caller, CallerSlot& slot, const state::Proposal& proposal,
                         const Now& now) {
  ROOKERY_CHECK(machine_.allows(proposal.behaviour));
  if (proposal.copy != nullptr && open_commands_ > 0) seal(now);
  if (slot.batch != id_.number) {
    slot = {id_.number, builder_.add_caller(caller)};
    open_weight_ += wire::encoded_size(caller.identities);
  }
  open_weight_ += proposal.extra_weight;
  return add({slot.index, proposal.op, proposal.body, proposal.czxid_prefix}, proposal.behaviour, now, proposal.copy);
}

Ticket Proposer::add(const state::Command& command, wire::BehaviourVersion behaviour, const Now& now,
                     state::LargeCommand* copy) {
  const Ticket ticket{id_.number, open_commands_};
  if (copy != nullptr) {
    builder_.add(command, behaviour, std::move(*copy));
  } else {
    builder_.add(command, behaviour);
  }
  ++open_commands_;
  open_weight_ += wire::encoded_size(command);
  if (open_weight_ >= limits::batch_bytes) seal(now);
  return ticket;
}

void Proposer::seal(const Now& now) {
  unapplied_.push_back(std::make_shared<const std::string>(builder_.finish(id_, now.unix_ms)));
  unapplied_bytes_ += unapplied_.back()->size();
  open_commands_ = 0;
  open_weight_ = 0;
  ++id_.number;
}

void Proposer::flush(const Now& now) {
  if (peers_.leader() == 0) return;
  // A leader drops a forwarded batch that it has no room for, so a follower may have to send its batches again.
  // A leader's own batches are lost only when its term ends, and that changes the route.
  const bool awaits_leader = !driver_.is_leader() && (in_flight_ > 0 || !registered_);
  if (route_ != peers_.route() || (awaits_leader && forwarder_.has_lost_batches(last_progress_, now.steady))) {
    route_ = peers_.route();
    in_flight_ = 0;
    replacing_.reset();
  }
  if (!registered_) return register_origin(now.steady);
  while (in_flight_ < limits::batches_in_flight && can_send()) {
    if (in_flight_ == unapplied_.size()) {
      if (open_weight_ == 0 && !must_register_behaviour()) return;
      seal(now);
    }
    send(unapplied_[in_flight_], now.steady);
    ++in_flight_;
  }
}

/// A registration names the origin that it replaces. So a late copy of an old registration cannot retire a newer one.
void Proposer::register_origin(Instant now) {
  const std::uint64_t current = machine_.origin_of(id_.member).id;
  if (!can_send() || replacing_ == current) return;
  replacing_ = current;
  std::string payload = state::registration({id_.member, id_.origin, 0}, current, machine_.lacks_behaviours());
  send(std::make_shared<const std::string>(std::move(payload)), now);
}

/// Another member's registration can make the state forget this member's behaviour version (see state/legacy.hpp).
/// Every batch registers the version again, so an empty batch is needed only if no other is on its way.
bool Proposer::must_register_behaviour() const {
  return unapplied_.empty() && machine_.origin_of(id_.member).known_behaviour == 0;
}

void Proposer::send(std::shared_ptr<const std::string> payload, Instant now) {
  if (in_flight_ == 0) last_progress_ = now;
  if (driver_.is_leader()) return driver_.submit(std::move(payload), now);
  forwarder_.forward(std::move(payload));
}

bool Proposer::claim(const state::Batch& batch, Instant now) {
  if (batch.id.member != id_.member) return false;
  if (batch.id.origin != id_.origin) {
    if (!registered_) return false;
    throw Failure(fmt::format("another server has joined as member {}: each must have its own id in myid", id_.member));
  }
  last_progress_ = now;
  if (batch.id.number == 0) {
    registered_ = true;
  } else {
    ROOKERY_CHECK(!unapplied_.empty() && batch.id.number + unapplied_.size() == id_.number);
    unapplied_bytes_ -= unapplied_.front()->size();
    unapplied_.pop_front();
    if (in_flight_ > 0) --in_flight_;
  }
  return true;
}

}  // namespace rookery::replica
