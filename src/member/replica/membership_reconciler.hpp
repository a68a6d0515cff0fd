#pragma once

#include <optional>
#include <string_view>

#include "member/replica/founding.hpp"
#include "member/replica/peers.hpp"
#include "member/replica/reminder.hpp"

namespace rookery::replica {

/// Makes the ensemble follow the roster, which is the list of server lines that operators have asked for.
///
/// On the leader, it moves Raft's membership towards the roster, one member at a time. The same three steps add a new
/// member, replace a lost disk and remove an old member:
///
/// 1. A reachable member of the roster whose disk is not in the membership is added without a vote.
/// 2. A member that should vote is promoted once it has caught up.
/// 3. A member that should not vote is demoted or removed, provided that the remaining voters can form a majority.
///
/// On every member, it also tells the network whom to dial, and warns if zoo.cfg differs from the roster.
class MembershipReconciler {
 public:
  /// `configured` holds the server lines of zoo.cfg. Throws Failure if the data belongs to a member with another id.
  MembershipReconciler(MemberId self, Roster configured, Environment& environment, Driver& driver, const Peers& peers,
                       const Founding& founding, const state::Machine& machine);

  void tick(Instant now);

  /// Starts to transfer leadership to `transferee`. If that is 0, picks among the reachable voters, and prefers first
  /// one that is well and then the longest log. Returns false if this member does not lead, or nobody can take over.
  bool transfer_leadership(MemberId transferee, Instant now);

  /// This member either needs no vote, or has its vote and no lost disk of its own still counts as a voter.
  bool has_own_vote() const;
  /// The voters of the applied membership are exactly the roster's participants.
  bool is_settled() const;
  const Roster& configured() const { return configured_; }

 private:
  enum class Role { none, observer, voter };

  /// One step towards the roster.
  struct Change {
    Membership next;
    MemberId member = 0;
    std::string_view description;  ///< For the log, where it follows "member N".
  };

  bool is_founded() const { return founding_.is_founded(); }
  void update_network();
  void check_configured(Instant now);
  void warn_if_configured_differs() const;

  void reconcile(Instant now);
  std::optional<Change> find_addition(Instant now) const;
  std::optional<Change> find_promotion(Instant now) const;
  std::optional<Change> find_demotion(Instant now) const;
  Role wanted_role(const RaftMember& member) const;
  bool awaits_promotion(const RaftMember& member, Instant now) const;
  bool has_caught_up(const RaftMember& member) const;
  bool can_acknowledge(const RaftMember& member, Instant now) const;

  MemberId self_;
  Roster configured_;
  Environment& environment_;
  Driver& driver_;
  const Peers& peers_;
  const Founding& founding_;
  const state::Machine& machine_;

  /// `is_founded()` and the roster's version, as they were when the network was last told whom to dial.
  std::optional<std::pair<bool, Zxid>> dialled_roster_;
  bool has_checked_configured_ = false;
  Reminder reminder_;
};

}  // namespace rookery::replica
