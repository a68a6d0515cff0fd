#pragma once

#include "base/time.hpp"
#include "member/turn_timer.hpp"

namespace rookery::member {

/// Divides the core thread's time between the clients and replication.
///
/// Clients usually get all the time that they ask for. But a flood of requests can keep a member from reading the
/// leader's messages, until it falls sick or loses its quorum and has to let every client go. So a member that is
/// behind slows its clients down instead.
class ClientShare {
 public:
  /// Called when input arrives. Returns false if its requests must wait for a slice, so that the next turn is not late.
  bool admits_input(Instant now) {
    if (!has_input_) first_input_ = now;
    has_input_ = true;
    return !is_behind_ && now - first_input_ < slice_time;
  }

  /// A member has sent entries, or committed entries have been applied.
  void note_replication() { has_replicated_ = true; }

  /// Called once in each turn. Returns whether waiting clients may be served in this turn.
  bool begin_slice(bool is_behind, Instant now) {
    // A member can also be behind because of an election or a slow link. Holding the clients back does not help then.
    const bool yields = is_behind && has_replicated_ && now < next_slice_;
    is_behind_ = is_behind;
    has_input_ = has_replicated_ = false;
    slice_began_ = now;
    return !yields;
  }

  void end_slice(Instant now) { next_slice_ = now + replication_per_client_time * (now - slice_began_); }

 private:
  static constexpr int replication_per_client_time = 4;

  bool is_behind_ = false;
  bool has_input_ = false;
  bool has_replicated_ = false;
  Instant first_input_;  ///< When the first input since the last turn arrived.
  Instant slice_began_;
  Instant next_slice_;
};

}  // namespace rookery::member
