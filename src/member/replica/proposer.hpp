#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "member/replica/peers.hpp"
#include "member/state/machine.hpp"

namespace rookery::replica {

/// Gathers this member's commands into numbered batches and gets them into the log, through whoever leads. It sends
/// them again until they are applied; the state machine takes only the next number, so each applies once, in order.
class Proposer {
 public:
  /// Where a caller stands in the open batch, so that it is listed there once.
  struct Seat {
    std::uint64_t batch = 0;
    std::int32_t index = 0;
  };

  /// `origin` is random.
  Proposer(MemberId self, std::uint64_t origin, const state::Rules& rules, Driver& driver, Peers& peers,
           const state::Machine& machine)
      : id_{self, origin, 1}, driver_(driver), peers_(peers), machine_(machine), builder_(rules) {}

  void propose(const state::Caller& caller, Seat& seat, wire::OpCode op, std::string_view body, const Now& now,
               Zxid made_at = {});
  /// For a command of the server's own.
  void propose(wire::OpCode op, std::string_view body, const Now& now) { add({.op = op, .body = body}, now); }

  /// Sends off what may leave. No timer holds a batch back.
  void flush(const Now& now);

  /// Must be told of each batch that the machine admits. True if its commands were proposed here.
  bool claim(const state::Batch& batch, Instant now);

  /// Once true, everything that was in the log at the start has been applied.
  bool is_registered() const { return registered_; }
  bool has_room() const { return unapplied_bytes_ < limits::unapplied_bytes; }

 private:
  void add(const state::Command& command, const Now& now);
  void seal(const Now& now);
  void send(std::shared_ptr<const std::string> payload, Instant now);

  state::BatchId id_;  ///< Of the open batch.
  Driver& driver_;
  Peers& peers_;
  const state::Machine& machine_;
  state::BatchBuilder builder_;
  std::size_t open_weight_ = 0;

  std::deque<std::shared_ptr<const std::string>> unapplied_;
  std::size_t unapplied_bytes_ = 0;
  std::size_t in_flight_ = 0;  ///< So many of them, from the front, have been sent.
  std::tuple<Term, MemberId, std::uint64_t> route_;
  Instant last_progress_;

  bool registered_ = false;
  std::optional<std::uint64_t> replacing_;  ///< The origin that the last registration named.
};

}  // namespace rookery::replica
