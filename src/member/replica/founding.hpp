#pragma once

#include <optional>
#include <string_view>

#include "member/replica/peers.hpp"

namespace rookery::replica {

/// Decides when a new ensemble may start, so that the members of one zoo.cfg never make two that both take writes.
///
/// An ensemble starts either from members that are all empty, or from one member whose data was imported, restored or
/// recovered. That member is the only voter until the others have joined it, so Raft alone would let it serve beside
/// the ensemble that the others still have.
class Founding {
 public:
  /// `configured` is what zoo.cfg lists.
  Founding(MemberId self, Roster configured, Environment& environment, Driver& driver, Peers& peers,
           const state::Machine& machine, Instant now);

  void tick(Instant now);

  /// The state has its roster from this ensemble.
  bool is_founded() const { return replica::is_founded(machine_, driver_); }
  /// The leader may propose the command that founds the ensemble.
  bool may_found() const { return !awaits_majority() || has_supporters_; }
  /// Why this ensemble must not serve, if there is a reason.
  std::optional<Readiness> hindrance(Instant now) const;
  /// Another ensemble of the listed members takes writes just now, so this one must not draw empty members from it.
  bool has_active_rival() const;

 private:
  void found_if_all_empty(Instant now);
  void explain_wait(std::string_view missing, Instant now);
  void choose_whom_to_support(Instant now);
  bool awaits_majority() const;
  void count_supporters(Instant now);
  bool lacks_majority() const;
  /// A listed member of another ensemble to which this one must give way, or 0.
  MemberId rival() const;
  /// True a few seconds into a wait, and then every half minute.
  bool is_time_to_explain(Instant now);

  MemberId self_;
  Roster configured_;
  Environment& environment_;
  Driver& driver_;
  Peers& peers_;
  const state::Machine& machine_;

  Instant found_by_all_;             ///< By this time, every running member that lists this one has linked to it.
  std::optional<Instant> found_at_;  ///< While all the voters are there, and empty.
  bool has_supporters_ = false;      ///< Enough of them to found an imported or restored ensemble.
  bool has_had_majority_ = false;    ///< Since this member started.
  std::optional<Instant> next_explanation_;
};

}  // namespace rookery::replica
