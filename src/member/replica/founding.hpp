#pragma once

#include <optional>
#include <vector>

#include "member/replica/peers.hpp"
#include "member/replica/reminder.hpp"
#include "member/state/machine.hpp"

namespace rookery::replica {

/// Whether the state machine has applied the command that founded the ensemble whose log the driver holds. Until then
/// the state has no roster, or has the roster of the ensemble from which its data was taken.
inline bool is_founded(const state::Machine& machine, const Driver& driver) {
  return machine.ensemble() != 0 && machine.ensemble() == driver.log().membership().ensemble;
}

/// Decides when a new ensemble may start (Raft's bootstrap), so that the servers of one zoo.cfg never form two
/// ensembles that both take writes. An ensemble starts in one of three ways:
///
/// - All the listed voters are empty, that is, they have no data. The one with the lowest id writes the first entry.
/// - One member's data was imported or restored. That member waits until it and the empty voters that support it are a
///   majority of the listed voters.
/// - One member's data was recovered with `rookery recover`. That member needs no majority, but it stops serving if it
///   finds that the other members still have a working ensemble.
///
/// In the last two cases that member is the only voter until the others have joined. So Raft alone would let it serve
/// beside an ensemble that the others still have.
class Founding {
 public:
  /// `configured` holds the server lines of zoo.cfg. If `may_found_empty` is false, an empty member only joins.
  Founding(MemberId self, Roster configured, bool may_found_empty, Environment& environment, Driver& driver,
           const Peers& peers, const state::Machine& machine, Instant now);

  void tick(Instant now);

  bool is_founded() const { return replica::is_founded(machine_, driver_); }
  /// The leader may propose the command that founds the ensemble.
  bool may_found() const { return !awaits_majority() || has_majority_support_; }
  /// Returns the readiness to report if this member's ensemble must not serve at all.
  std::optional<Readiness> reason_not_to_serve(Instant now) const;
  /// Another ensemble of the listed members is taking writes right now, so this ensemble must not recruit the empty
  /// members that the other one may need.
  bool has_active_rival() const;

  /// No empty ensemble may be founded, because this member can reach a member with data, or its settings forbid it.
  bool forbids_founding(Instant now) const;
  /// For an empty member: the imported or restored ensemble that may count this member towards its majority, or 0.
  std::uint64_t supported_ensemble() const { return supported_ensemble_; }

 private:
  // For an empty member.
  void found_if_all_empty(Instant now);
  Membership founders() const;
  void explain_wait(const std::vector<MemberId>& unreachable) const;
  void choose_ensemble_to_support(Instant now);

  // For a member whose data was imported, restored or recovered.
  bool awaits_majority() const;
  void count_supporters(Instant now);
  bool lacks_majority() const;
  MemberId rival() const;

  /// The other voters in zoo.cfg that cannot be reached, or for which `test(const Peers::Peer&)` is false.
  std::vector<MemberId> missing_voters(const auto& test, Instant now) const;

  MemberId self_;
  Roster configured_;
  bool may_found_empty_;
  Environment& environment_;
  Driver& driver_;
  const Peers& peers_;
  const state::Machine& machine_;

  Instant discovery_end_;  ///< By this time, every running member that lists this one has made a link with it.
  /// When to found an empty ensemble. It is set only while all the voters are reachable, and none forbids founding.
  std::optional<Instant> found_at_;
  std::uint64_t supported_ensemble_ = 0;
  bool has_majority_support_ = false;
  bool has_had_majority_ = false;  ///< A majority of the roster has voted in this ensemble since this member started.
  Reminder reminder_;
};

}  // namespace rookery::replica
