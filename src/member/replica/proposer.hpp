#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "member/replica/forwarder.hpp"
#include "member/replica/ticket.hpp"
#include "member/state/proposal.hpp"

namespace rookery::replica {

/// Gathers this member's commands into numbered batches, and gets them into the log through whichever member leads.
/// It sends a batch again until that batch is applied. The state machine accepts only the next number, so each command
/// is applied exactly once, and in order.
class Proposer {
 public:
  /// Remembers a caller's index in the open batch, so that a batch lists each caller's identities only once. It must be
  /// reset whenever those identities change.
  struct CallerSlot {
    std::uint64_t batch = 0;
    std::int32_t index = 0;
  };

  /// `origin` is a random id, which tells this run of the member from all earlier ones.
  Proposer(MemberId self, std::uint64_t origin, const state::Rules& rules, Driver& driver, Peers& peers,
           Forwarder& forwarder, const state::Machine& machine)
      : id_{self, origin, 1},
        driver_(driver),
        peers_(peers),
        forwarder_(forwarder),
        machine_(machine),
        builder_(rules) {}

  /// Proposes a client's request, which must not need more than the active behaviour version.
  Ticket propose(const state::Caller& caller, CallerSlot& slot, const state::Proposal& proposal, const Now& now);
  /// Proposes a command on the server's own authority.
  Ticket propose(wire::OpCode op, std::string_view body, const Now& now) {
    return add({.op = op, .body = body}, /*behaviour=*/1, now);
  }

  /// Sends batches until limits::batches_in_flight are on their way. No timer holds a batch back.
  void flush(const Now& now);

  /// Must be called for each batch that the machine admits. Returns true if this run of the member proposed it.
  bool claim(const state::Batch& batch, Instant now);

  /// Once true, everything that was in the log at the start has been applied.
  bool is_registered() const { return registered_; }
  bool has_room() const { return unapplied_bytes_ < limits::unapplied_bytes; }

 private:
  Ticket add(const state::Command& command, wire::BehaviourVersion behaviour, const Now& now,
             state::LargeCommand* copy = nullptr);
  void register_origin(Instant now);
  bool must_register_behaviour() const;
  bool can_send() const { return !driver_.is_leader() || driver_.can_submit(); }
  void seal(const Now& now);
  void send(std::shared_ptr<const std::string> payload, Instant now);

  state::BatchId id_;  ///< The id of the open batch.
  Driver& driver_;
  Peers& peers_;
  Forwarder& forwarder_;
  const state::Machine& machine_;
  state::BatchBuilder builder_;
  std::uint32_t open_commands_ = 0;
  std::size_t open_weight_ = 0;  ///< The open batch is sealed once this reaches limits::batch_bytes.

  std::deque<std::shared_ptr<const std::string>> unapplied_;
  std::size_t unapplied_bytes_ = 0;
  std::size_t in_flight_ = 0;  ///< How many batches at the front of `unapplied_` have been sent.
  std::tuple<Term, MemberId, std::uint64_t> route_;
  Instant last_progress_;

  bool registered_ = false;
  std::optional<std::uint64_t> replacing_;  ///< The origin that the last registration named.
};

}  // namespace rookery::replica
