#include "member/replica/membership_reconciler.hpp"

#include <algorithm>

#include "base/address.hpp"
#include "base/log.hpp"

namespace rookery::replica {
namespace {

/// A member is promoted only once its log is within this many entries of the commit index.
constexpr LogIndex max_lag_for_promotion = 64;

/// How many voters have that id. It is 2 from when a member's new disk gets its vote until the lost disk is removed.
std::size_t votes_of(const Membership& membership, MemberId id) {
  return membership.count_voters([id](const RaftMember& voter) { return voter.id == id; });
}

Membership with_vote(Membership membership, DiskId disk, bool is_voter) {
  const auto member = std::ranges::find(membership.members, disk, &RaftMember::disk);
  ROOKERY_CHECK(member != membership.members.end());
  member->is_voter = is_voter;
  return membership;
}

}  // namespace

MembershipReconciler::MembershipReconciler(MemberId self, Roster configured, Environment& environment, Driver& driver,
                                           const Peers& peers, const Founding& founding, const state::Machine& machine)
    : self_(self),
      configured_(std::move(configured)),
      environment_(environment),
      driver_(driver),
      peers_(peers),
      founding_(founding),
      machine_(machine) {
  const RaftMember* own = driver.log().membership().find(driver.self());
  if (own != nullptr && own->id != self) {
    throw Failure(
        fmt::format("the data belongs to member {0}, but this is member {1}: put {0} in the file myid, or "
                    "start member {1} on an empty dataDir",
                    own->id, self));
  }
}

void MembershipReconciler::tick(Instant now) {
  const std::pair roster(is_founded(), machine_.roster_version());
  if (roster != dialled_roster_) {
    dialled_roster_ = roster;
    update_network();
  }
  if (!is_founded()) return;
  if (!has_checked_configured_) check_configured(now);
  if (!machine_.roster().empty() && driver_.can_change_membership() && !founding_.has_active_rival()) reconcile(now);
}

// The roster and zoo.cfg.

/// The roster's lines override those of zoo.cfg, unless the roster came with data from another ensemble. Members that
/// only zoo.cfg lists are dialled too, because they may have a newer roster.
void MembershipReconciler::update_network() {
  Roster servers = is_founded() ? machine_.roster() : Roster();
  // Nobody can dial a host such as 0.0.0.0, so for such a member the line in zoo.cfg is used.
  std::erase_if(servers,
                [this](const ServerLine& server) { return server.id != self_ && is_every_interface(server.host); });
  for (const ServerLine& server : configured_) {
    const auto stored = std::ranges::find(servers, server.id, &ServerLine::id);
    if (stored == servers.end()) {
      servers.push_back(server);
    } else if (server.id == self_ && is_every_interface(server.host)) {
      // A container may be unable to listen on the name by which the others reach it.
      stored->host = server.host;
    }
  }
  std::ranges::sort(servers, {}, &ServerLine::id);
  environment_.network().set_peers(servers);
}

/// Compares zoo.cfg with the roster once, as soon as the roster is known to be current. While there is no leader it
/// compares them repeatedly, because a difference may be the reason why there is none.
void MembershipReconciler::check_configured(Instant now) {
  if (driver_.leader() == 0) {
    if (reminder_.poll(now)) warn_if_configured_differs();
  } else if (driver_.applied().term == driver_.term()) {
    has_checked_configured_ = true;
    warn_if_configured_differs();
  }
}

void MembershipReconciler::warn_if_configured_differs() const {
  if (configured_.empty()) return;
  const Roster& stored = machine_.roster();
  std::string changes;
  for (ServerLine server : configured_) {
    // A host such as 0.0.0.0 only says where a member listens, so it is no difference.
    const ServerLine* same_id = find_line(stored, server.id);
    if (same_id != nullptr && (is_every_interface(server.host) || is_every_interface(same_id->host)))
      server.host = same_id->host;
    if (std::ranges::find(stored, server) == stored.end()) changes += fmt::format(" --add '{}'", server.text());
  }
  for (const ServerLine& server : stored) {
    if (find_line(configured_, server.id) == nullptr) changes += fmt::format(" --remove {}", server.id);
  }
  if (changes.empty()) return;
  log::warning("the server lines differ from the stored membership, which wins. To apply them: rookery members{}",
               changes);
}

// The roster and Raft's membership.

/// Makes at most one change. Additions and promotions come before demotions, so that the ensemble grows before it
/// shrinks.
void MembershipReconciler::reconcile(Instant now) {
  std::optional<Change> change = find_addition(now);
  if (!change) change = find_promotion(now);
  if (!change) change = find_demotion(now);
  if (!change) return;

  const bool is_appended = driver_.change_membership(change->next, now);
  if (is_appended) {
    log::info("member {} {}", change->member, change->description);
  } else {
    transfer_leadership(0, now);  // The change takes away the leader's own vote, so the next leader must make it.
  }
}

std::optional<MembershipReconciler::Change> MembershipReconciler::find_addition(Instant now) const {
  const Membership& current = driver_.log().membership();
  for (const ServerLine& server : machine_.roster()) {
    const Peers::Peer* peer = peers_.reachable(server.id, now);
    if (peer == nullptr || current.find(peer->disk) != nullptr) continue;
    Membership next = current;
    next.members.push_back({.disk = peer->disk, .id = server.id, .is_voter = false});
    return Change{std::move(next), server.id, "joins without a vote"};
  }
  return std::nullopt;
}

std::optional<MembershipReconciler::Change> MembershipReconciler::find_promotion(Instant now) const {
  const Membership& current = driver_.log().membership();
  for (const RaftMember& member : current.members) {
    if (awaits_promotion(member, now) && has_caught_up(member) && can_acknowledge(member, now))
      return Change{with_vote(current, member.disk, true), member.id, "has caught up, and gets its vote"};
  }
  return std::nullopt;
}

std::optional<MembershipReconciler::Change> MembershipReconciler::find_demotion(Instant now) const {
  const Membership& current = driver_.log().membership();
  const auto is_promotion_pending = [&] {
    return std::ranges::any_of(current.members, [&](const RaftMember& other) { return awaits_promotion(other, now); });
  };
  for (const RaftMember& member : current.members) {
    const Role role = wanted_role(member);
    if (role == Role::voter || (role == Role::observer && !member.is_voter)) continue;
    // A member keeps its only vote while another is about to be promoted. A disk whose replacement votes need not wait.
    if (member.is_voter && votes_of(current, member.id) == 1 && is_promotion_pending()) continue;

    Membership next = with_vote(current, member.disk, false);
    if (!next.has_majority([&](const RaftMember& voter) { return can_acknowledge(voter, now); })) continue;
    if (role == Role::observer) return Change{std::move(next), member.id, "becomes an observer"};

    std::erase_if(next.members, [&](const RaftMember& other) { return other.disk == member.disk; });
    const bool is_listed = find_line(machine_.roster(), member.id) != nullptr;
    return Change{std::move(next), member.id, is_listed ? "has lost its old disk" : "leaves"};
  }
  return std::nullopt;
}

MembershipReconciler::Role MembershipReconciler::wanted_role(const RaftMember& member) const {
  const ServerLine* line = find_line(machine_.roster(), member.id);
  if (line == nullptr) return Role::none;

  // A disk is given up only after the member's new disk has been added to the membership. So a stray server with the
  // same id cannot cost the ensemble a voter just by making a link.
  const Peers::Peer* peer = peers_.find(member.id);
  const DiskId present_disk = member.id == self_ ? driver_.self() : peer != nullptr ? peer->disk : 0;
  const RaftMember* present = driver_.log().membership().find(present_disk);
  if (present_disk != member.disk && present != nullptr && present->id == member.id) return Role::none;

  return line->is_observer ? Role::observer : Role::voter;
}

bool MembershipReconciler::awaits_promotion(const RaftMember& member, Instant now) const {
  return !member.is_voter && wanted_role(member) == Role::voter && peers_.is_reachable(member, now);
}

/// The member must also have the last membership change. Otherwise it might not know that it is in the ensemble at all.
bool MembershipReconciler::has_caught_up(const RaftMember& member) const {
  const LogIndex match = driver_.match_index(member.disk);
  return match >= driver_.applied().membership_index && match + max_lag_for_promotion >= driver_.committed();
}

/// A voter that cannot acknowledge entries makes the majority larger, and never helps to reach it.
bool MembershipReconciler::can_acknowledge(const RaftMember& member, Instant now) const {
  const Peers::Peer* peer = peers_.reachable(member, now);
  return member.disk == driver_.self() || (peer != nullptr && peer->condition.can_sync_log());
}

bool MembershipReconciler::is_settled() const {
  const Membership& membership = driver_.applied().membership;
  const auto has_wanted_vote = [this](const RaftMember& member) {
    return member.is_voter == (wanted_role(member) == Role::voter);
  };
  const std::size_t participants = std::ranges::count(machine_.roster(), false, &ServerLine::is_observer);
  return std::ranges::all_of(membership.members, has_wanted_vote) && membership.voters() == participants;
}

/// While a lost disk still counts as a voter, the majority is larger, and one more failure could stop the ensemble.
bool MembershipReconciler::has_own_vote() const {
  const ServerLine* line = find_line(machine_.roster(), self_);
  if (line == nullptr || line->is_observer) return true;
  const Membership& membership = driver_.applied().membership;
  return membership.is_voter(driver_.self()) && votes_of(membership, self_) == 1;
}

bool MembershipReconciler::transfer_leadership(MemberId transferee, Instant now) {
  if (!driver_.is_leader()) return false;
  const auto may_lead = [&](const RaftMember& member) {
    return member.is_voter && wanted_role(member) == Role::voter && peers_.reachable(member, now) != nullptr;
  };
  const auto rank = [&](const RaftMember& member) {
    return std::pair(peers_.reachable(member, now)->condition.is_well(), driver_.match_index(member.disk));
  };
  const RaftMember* best = nullptr;
  for (const RaftMember& member : driver_.log().membership().members) {
    if (!may_lead(member) || (transferee != 0 && member.id != transferee)) continue;
    if (best == nullptr || rank(member) > rank(*best)) best = &member;
  }
  if (best == nullptr) return false;
  driver_.transfer_leadership(best->disk, now);
  return true;
}

}  // namespace rookery::replica
