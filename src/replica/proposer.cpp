#include "replica/proposer.hpp"

namespace rookery::replica {
namespace {

/// A small setACL puts its node's whole data into the history, so a batch must not hold very many.
constexpr std::size_t set_acl_weight = 32 * limits::kib;

}  // namespace

void Proposer::propose(const state::Caller& caller, Seat& seat, wire::OpCode op, std::string_view body,
                       const Now& now) {
  if (seat.batch != id_.number) {
    seat = {id_.number, builder_.add_caller(caller)};
    open_weight_ += wire::encoded_size(caller.identities);
  }
  if (op == wire::OpCode::set_acl) open_weight_ += set_acl_weight;
  add({seat.index, op, body}, now);
}

void Proposer::add(const state::Command& command, const Now& now) {
  builder_.add(command);
  open_weight_ += wire::encoded_size(command);
  if (open_weight_ >= limits::batch_bytes) seal(now);
}

void Proposer::seal(const Now& now) {
  unapplied_.push_back(std::make_shared<const std::string>(builder_.finish(id_, now.unix_ms)));
  unapplied_bytes_ += unapplied_.back()->size();
  open_weight_ = 0;
  ++id_.number;
}

void Proposer::flush(const Now& now) {
  if (!driver_.is_leader()) return;
  if (!registered_) {
    // Naming the origin that it replaces keeps a late copy of an old registration from retiring a newer one.
    const std::uint64_t current = machine_.origin_of(id_.member).id;
    if (std::exchange(replacing_, current) == current) return;
    driver_.submit(std::make_shared<const std::string>(state::registration({id_.member, id_.origin, 0}, current)),
                   now.steady);
    return;
  }
  while (in_flight_ < limits::batches_in_flight) {
    if (in_flight_ == unapplied_.size()) {
      if (open_weight_ == 0) return;
      seal(now);
    }
    driver_.submit(unapplied_[in_flight_++], now.steady);
  }
}

bool Proposer::claim(const state::Batch& batch) {
  if (batch.id.member != id_.member || batch.id.origin != id_.origin) return false;
  if (batch.id.number == 0) {
    registered_ = true;
  } else {
    unapplied_bytes_ -= unapplied_.front()->size();
    unapplied_.pop_front();
    --in_flight_;
  }
  return true;
}

}  // namespace rookery::replica
