#pragma once

#include <optional>

#include "replica/peers.hpp"

namespace rookery::replica {

/// Looks after who holds the log and who leads.
///
/// Operators change only the roster. On the leader the steward moves Raft's membership towards it one safe step at a
/// time, and the same steps let in a new member, replace a lost disk and retire a removed one.
class Steward {
 public:
  /// `configured` is what zoo.cfg lists.
  Steward(MemberId self, Roster configured, Environment& environment, Driver& driver, const Peers& peers,
          const state::Machine& machine);

  void tick(Instant now);

  /// On the leader. With 0 it picks the voter that is furthest along. False if there is none to take over.
  bool hand_over(MemberId heir, Instant now);

  /// The state has its roster from this ensemble.
  bool is_founded() const {
    return machine_.ensemble() != 0 && machine_.ensemble() == driver_.log().membership().ensemble;
  }
  /// Those who vote are the roster's participants.
  bool is_settled() const;
  const Roster& configured() const { return configured_; }

 private:
  enum class Wish { gone, observer, voter };

  void found_if_all_empty(Instant now);
  void explain_wait(std::string_view missing, Instant now);
  void update_network();
  void compare_with_configured() const;
  void reconcile(Instant now);
  std::optional<Membership> with_newcomer(Instant now) const;
  Wish wish_for(const Membership::Holder& holder) const;
  bool has_caught_up(const Membership::Holder& holder) const;
  void propose(const Membership& next, MemberId member, std::string_view what, Instant now);

  MemberId self_;
  Roster configured_;
  Environment& environment_;
  Driver& driver_;
  const Peers& peers_;
  const state::Machine& machine_;

  std::optional<Zxid> dialled_version_;
  bool has_compared_ = false;
  Instant next_complaint_;
  std::optional<Instant> found_at_;  ///< While all the voters are there, and empty.
};

}  // namespace rookery::replica
