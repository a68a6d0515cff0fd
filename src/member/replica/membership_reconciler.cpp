#include "member/replica/membership_reconciler.hpp"

#include <algorithm>

#include "base/address.hpp"
#include "base/log.hpp"

namespace rookery::replica {
namespace {

using namespace std::chrono_literals;

/// A member this close behind keeps up.
constexpr LogIndex caught_up_entries = 64;

/// It is 2 from when a member's new disk gets a vote until the lost disk is struck out.
std::size_t votes_of(const Membership& membership, MemberId member) {
  return std::ranges::count_if(membership.members,
                               [member](const RaftMember& holder) { return holder.id == member && holder.is_voter; });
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
  if (const std::pair roster(is_founded(), machine_.roster_version()); roster != dialled_roster_) {
    dialled_roster_ = roster;
    update_network();
  }
  if (!has_compared_ && is_founded() && driver_.leader() != 0 && driver_.applied().term == driver_.term()) {
    has_compared_ = true;
    compare_with_configured();
  } else if (!has_compared_ && is_founded() && driver_.leader() == 0) {
    // The difference may be the very reason why there is no leader.
    if (next_complaint_ == Instant()) next_complaint_ = now + 3s;
    if (now >= next_complaint_) {
      next_complaint_ = now + 30s;
      compare_with_configured();
    }
  }
  if (is_founded() && !machine_.roster().empty() && driver_.can_change() && !founding_.has_active_rival())
    reconcile(now);
}

void MembershipReconciler::update_network() {
  // The stored roster wins, unless it came with data from another ensemble. Others that zoo.cfg lists are dialled too,
  // as they may know a newer one.
  Roster known = is_founded() ? machine_.roster() : Roster();
  std::erase_if(known,
                [this](const ServerLine& server) { return server.id != self_ && is_every_interface(server.host); });
  for (const ServerLine& server : configured_) {
    const auto stored = std::ranges::find(known, server.id, &ServerLine::id);
    if (stored == known.end()) {
      known.push_back(server);
    } else if (server.id == self_ && is_every_interface(server.host)) {
      stored->host = server.host;  // The name by which the others know a container need not be one of its addresses.
    }
  }
  std::ranges::sort(known, {}, &ServerLine::id);
  environment_.network().set_peers(known);
}

void MembershipReconciler::compare_with_configured() const {
  const Roster& stored = machine_.roster();
  if (configured_.empty()) return;
  std::string changes;
  for (ServerLine server : configured_) {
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

bool MembershipReconciler::transfer_leadership(MemberId heir, Instant now) {
  const auto fitness = [&](const RaftMember& holder) {
    return std::pair(peers_.reachable(holder, now)->condition.is_well(), driver_.match_index(holder.disk));
  };
  const RaftMember* best = nullptr;
  for (const RaftMember& holder : driver_.log().membership().members) {
    const bool may_lead =
        holder.is_voter && wish_for(holder) == Wish::voter && peers_.reachable(holder, now) != nullptr;
    if (!may_lead || (heir != 0 && holder.id != heir)) continue;
    if (best == nullptr || fitness(holder) > fitness(*best)) best = &holder;
  }
  if (best == nullptr || !driver_.is_leader()) return false;
  driver_.hand_over(best->disk, now);
  return true;
}

bool MembershipReconciler::is_settled() const {
  const Membership& membership = driver_.applied().membership;
  const auto is_as_wished = [this](const RaftMember& holder) {
    return holder.is_voter == (wish_for(holder) == Wish::voter);
  };
  const std::size_t participants = std::ranges::count(machine_.roster(), false, &ServerLine::is_observer);
  return std::ranges::all_of(membership.members, is_as_wished) && membership.voters() == participants;
}

/// While the vote of a lost disk still counts, the majority is larger, and losing one more member could end it.
bool MembershipReconciler::has_own_vote() const {
  const ServerLine* line = find_line(machine_.roster(), self_);
  if (line == nullptr || line->is_observer) return true;
  const Membership& membership = driver_.applied().membership;
  return membership.votes(driver_.self()) && votes_of(membership, self_) == 1;
}

/// Grows before it shrinks.
void MembershipReconciler::reconcile(Instant now) {
  if (const auto next = with_newcomer(now)) return propose(*next, next->members.back().id, "joins without a vote", now);

  const Membership& current = driver_.log().membership();
  bool awaits_promotion = false;
  for (std::size_t place = 0; place < current.members.size(); ++place) {
    const RaftMember& holder = current.members[place];
    if (holder.is_voter || wish_for(holder) != Wish::voter || !peers_.is_reachable(holder, now)) continue;
    awaits_promotion = true;
    if (!has_caught_up(holder) || !can_sync(holder, now)) continue;
    Membership next = current;
    next.members[place].is_voter = true;
    return propose(next, holder.id, "has caught up, and gets its vote", now);
  }

  for (std::size_t place = 0; place < current.members.size(); ++place) {
    const RaftMember& holder = current.members[place];
    const Wish wish = wish_for(holder);
    if (wish == Wish::voter || (wish == Wish::observer && !holder.is_voter)) continue;
    const bool is_last_vote = holder.is_voter && votes_of(current, holder.id) == 1;
    if (is_last_vote && awaits_promotion) continue;
    Membership next = current;
    next.members[place].is_voter = false;
    const auto is_there = [&](const RaftMember& other) { return other.is_voter && can_sync(other, now); };
    if (static_cast<std::size_t>(std::ranges::count_if(next.members, is_there)) < next.majority()) continue;
    if (wish == Wish::gone) next.members.erase(next.members.begin() + static_cast<std::ptrdiff_t>(place));
    const bool is_replaced = find_line(machine_.roster(), holder.id) != nullptr;
    return propose(next, holder.id,
                   wish == Wish::observer ? "becomes an observer"
                   : is_replaced          ? "has lost its old disk"
                                          : "leaves",
                   now);
  }
}

std::optional<Membership> MembershipReconciler::with_newcomer(Instant now) const {
  for (const ServerLine& server : machine_.roster()) {
    const Peers::Peer* peer = peers_.reachable(server.id, now);
    if (peer == nullptr || driver_.log().membership().find(peer->disk) != nullptr) continue;
    Membership next = driver_.log().membership();
    next.members.push_back({peer->disk, server.id, false});
    return next;
  }
  return std::nullopt;
}

MembershipReconciler::Wish MembershipReconciler::wish_for(const RaftMember& holder) const {
  const ServerLine* line = find_line(machine_.roster(), holder.id);
  const auto peer = peers_.all().find(holder.id);
  const DiskId present = holder.id == self_ ? driver_.self() : peer != peers_.all().end() ? peer->second.disk : 0;
  // A disk is given up only once its successor is in, so that a stranger with that id cannot cost us a voter.
  const RaftMember* successor = driver_.log().membership().find(present);
  const bool is_replaced = present != holder.disk && successor != nullptr && successor->id == holder.id;
  if (line == nullptr || is_replaced) return Wish::gone;
  return line->is_observer ? Wish::observer : Wish::voter;
}

/// The vote of a member whose log hangs would count towards the size of the majority, and never towards reaching it.
bool MembershipReconciler::can_sync(const RaftMember& holder, Instant now) const {
  const Peers::Peer* peer = peers_.reachable(holder, now);
  return holder.disk == driver_.self() || (peer != nullptr && peer->condition.can_sync_log());
}

/// It must have the last change, or it could miss that it is in the ensemble at all.
bool MembershipReconciler::has_caught_up(const RaftMember& holder) const {
  const LogIndex match = driver_.match_index(holder.disk);
  return match >= driver_.applied().membership_index && match + caught_up_entries >= driver_.committed();
}

void MembershipReconciler::propose(const Membership& next, MemberId member, std::string_view what, Instant now) {
  if (driver_.change(next, now)) {
    log::info("member {} {}", member, what);
  } else {
    transfer_leadership(0, now);
  }
}

}  // namespace rookery::replica
