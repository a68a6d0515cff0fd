#pragma once

#include <optional>

#include "member/replica/founding.hpp"
#include "member/replica/peers.hpp"

namespace rookery::replica {

/// Looks after who holds the log and who leads.
///
/// Operators change only the roster. On the leader the steward moves Raft's membership towards it one safe step at a
/// time, and the same steps let in a new member, replace a lost disk and retire a removed one.
class MembershipReconciler {
 public:
  /// `configured` is what zoo.cfg lists.
  MembershipReconciler(MemberId self, Roster configured, Environment& environment, Driver& driver, const Peers& peers,
                       const Founding& founding, const state::Machine& machine);

  void tick(Instant now);

  /// On the leader. With 0 it picks a voter that is well and furthest along. False if there is none to take over.
  bool transfer_leadership(MemberId heir, Instant now);

  /// This member has exactly the vote that the roster gives it.
  bool has_own_vote() const;
  /// Those who vote are the roster's participants.
  bool is_settled() const;
  const Roster& configured() const { return configured_; }

 private:
  enum class Wish { gone, observer, voter };

  bool is_founded() const { return founding_.is_founded(); }
  void update_network();
  void compare_with_configured() const;
  void reconcile(Instant now);
  std::optional<Membership> with_newcomer(Instant now) const;
  Wish wish_for(const RaftMember& holder) const;
  bool can_sync(const RaftMember& holder, Instant now) const;
  bool has_caught_up(const RaftMember& holder) const;
  void propose(const Membership& next, MemberId member, std::string_view what, Instant now);

  MemberId self_;
  Roster configured_;
  Environment& environment_;
  Driver& driver_;
  const Peers& peers_;
  const Founding& founding_;
  const state::Machine& machine_;

  std::optional<std::pair<bool, Zxid>> dialled_roster_;  ///< Whether it was founded, and its version.
  bool has_compared_ = false;
  Instant next_complaint_;
};

}  // namespace rookery::replica
