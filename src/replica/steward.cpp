#include "replica/steward.hpp"

#include <algorithm>

#include "base/address.hpp"
#include "base/log.hpp"

namespace rookery::replica {
namespace {

using namespace std::chrono_literals;
using Holder = Membership::Holder;

/// libraft lets a leader whose disk hangs stay leader.
constexpr Millis disk_patience = 2s;
/// A member this close behind keeps up.
constexpr LogIndex caught_up_entries = 64;

}  // namespace

Steward::Steward(MemberId self, Roster configured, Environment& environment, Driver& driver, const Peers& peers,
                 const state::Machine& machine)
    : self_(self),
      configured_(std::move(configured)),
      environment_(environment),
      driver_(driver),
      peers_(peers),
      machine_(machine) {
  const Holder* own = driver.log().membership().find(driver.self());
  if (own != nullptr && own->member != self) {
    throw Failure(
        fmt::format("the data belongs to member {0}, but this is member {1}: put {0} in the file myid, or "
                    "start member {1} on an empty dataDir",
                    own->member, self));
  }
}

void Steward::tick(Instant now) {
  if (driver_.log().last() == 0) found_if_all_empty(now);
  if (std::exchange(dialled_version_, machine_.roster_version()) != machine_.roster_version()) update_network();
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
  if (!driver_.is_leader()) return;
  if (now - driver_.log().oldest_write().value_or(now) > disk_patience && !driver_.is_handing_over() &&
      hand_over(0, now)) {
    log::warning("the disk has not synced for {} ms: handing over the lead", disk_patience.count());
  }
  if (is_founded() && !machine_.roster().empty() && driver_.can_change()) reconcile(now);
}

/// An empty disk may be a wiped one, so only all the voters together can tell that there is no ensemble yet. Even they
/// may have an outdated zoo.cfg, so members that were added since get the time to call on any of them.
void Steward::found_if_all_empty(Instant now) {
  Membership founders;
  std::string missing;
  bool sees_data = peers_.member_with_data(now) != 0;
  if (configured_.empty()) founders.holders.push_back({driver_.self(), self_, true});
  for (const ServerLine& server : configured_) {
    const Peers::Peer* peer = peers_.reachable(server.id, now);
    sees_data |= peer != nullptr && peer->sees_data;
    if (server.is_observer) continue;
    if (server.id == self_ || peer != nullptr) {
      founders.holders.push_back({server.id == self_ ? driver_.self() : peer->disk, server.id, true});
    } else {
      missing += fmt::format(" {}", server.id);
    }
  }
  if (sees_data || !missing.empty()) {
    found_at_.reset();
    return explain_wait(missing, now);
  }
  if (!found_at_) found_at_ = now + (configured_.empty() ? Millis(0) : environment_.network().time_to_be_found());
  if (now < *found_at_ || founders.holders.empty() || founders.holders.front().member != self_) return;
  founders.ensemble = environment_.random_id();
  if (founders.holders.size() > 1) log::info("founding ensemble {:016x}", founders.ensemble);
  driver_.found(founders, now);
}

void Steward::explain_wait(std::string_view missing, Instant now) {
  if (next_complaint_ == Instant()) next_complaint_ = now + 3s;
  if (now < next_complaint_) return;
  next_complaint_ = now + 30s;
  if (const MemberId holder = peers_.member_with_data(now); holder != 0) {
    log::info(
        "this member has no data, and waits to be let into the ensemble of member {0}. If that has lost its majority "
        "for good, run `rookery recover` on a member with data; if its data is not wanted, stop member {0}",
        holder);
  } else if (!missing.empty()) {
    log::info(
        "this member has no data, and cannot reach member{}. A new ensemble needs all its voters at its first "
        "start; to found one without them, stop this member and run `rookery recover`",
        missing);
  }
}

void Steward::update_network() {
  // The stored roster wins. Others that zoo.cfg lists are dialled too, as they may know a newer one.
  Roster known = machine_.roster();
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

void Steward::compare_with_configured() const {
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

bool Steward::hand_over(MemberId heir, Instant now) {
  const Holder* best = nullptr;
  for (const Holder& holder : driver_.log().membership().holders) {
    const bool may_lead = holder.votes && wish_for(holder) == Wish::voter && peers_.is_reachable(holder, now);
    if (!may_lead || holder.disk == driver_.self() || (heir != 0 && holder.member != heir)) continue;
    if (best == nullptr || driver_.match_index(holder.disk) > driver_.match_index(best->disk)) best = &holder;
  }
  if (best == nullptr || !driver_.is_leader()) return false;
  driver_.hand_over(best->disk, now);
  return true;
}

bool Steward::is_settled() const {
  const Membership& membership = driver_.applied().membership;
  const auto is_as_wished = [this](const Holder& holder) { return holder.votes == (wish_for(holder) == Wish::voter); };
  const std::size_t participants = std::ranges::count(machine_.roster(), false, &ServerLine::is_observer);
  return std::ranges::all_of(membership.holders, is_as_wished) && membership.voters() == participants;
}

/// Grows before it shrinks.
void Steward::reconcile(Instant now) {
  if (const auto next = with_newcomer(now))
    return propose(*next, next->holders.back().member, "joins without a vote", now);

  const Membership& current = driver_.log().membership();
  bool awaits_promotion = false;
  for (std::size_t place = 0; place < current.holders.size(); ++place) {
    const Holder& holder = current.holders[place];
    if (holder.votes || wish_for(holder) != Wish::voter || !peers_.is_reachable(holder, now)) continue;
    awaits_promotion = true;
    if (!has_caught_up(holder)) continue;
    Membership next = current;
    next.holders[place].votes = true;
    return propose(next, holder.member, "has caught up, and gets its vote", now);
  }

  for (std::size_t place = 0; place < current.holders.size(); ++place) {
    const Holder& holder = current.holders[place];
    const Wish wish = wish_for(holder);
    if (wish == Wish::voter || (wish == Wish::observer && !holder.votes) || (holder.votes && awaits_promotion))
      continue;
    Membership next = current;
    next.holders[place].votes = false;
    const auto is_there = [&](const Holder& other) { return other.votes && peers_.is_reachable(other, now); };
    if (static_cast<std::size_t>(std::ranges::count_if(next.holders, is_there)) < next.majority()) continue;
    if (wish == Wish::gone) next.holders.erase(next.holders.begin() + static_cast<std::ptrdiff_t>(place));
    const bool is_replaced = find_line(machine_.roster(), holder.member) != nullptr;
    return propose(next, holder.member,
                   wish == Wish::observer ? "becomes an observer"
                   : is_replaced          ? "has lost its old disk"
                                          : "leaves",
                   now);
  }
}

std::optional<Membership> Steward::with_newcomer(Instant now) const {
  for (const ServerLine& server : machine_.roster()) {
    const Peers::Peer* peer = peers_.reachable(server.id, now);
    if (peer == nullptr || driver_.log().membership().find(peer->disk) != nullptr) continue;
    Membership next = driver_.log().membership();
    next.holders.push_back({peer->disk, server.id, false});
    return next;
  }
  return std::nullopt;
}

Steward::Wish Steward::wish_for(const Holder& holder) const {
  const ServerLine* line = find_line(machine_.roster(), holder.member);
  const auto peer = peers_.all().find(holder.member);
  const DiskId present = holder.member == self_ ? driver_.self() : peer != peers_.all().end() ? peer->second.disk : 0;
  // A disk is given up only once its successor is in, so that a stranger with that id cannot cost us a voter.
  const Holder* successor = driver_.log().membership().find(present);
  const bool is_replaced = present != holder.disk && successor != nullptr && successor->member == holder.member;
  if (line == nullptr || is_replaced) return Wish::gone;
  return line->is_observer ? Wish::observer : Wish::voter;
}

/// It must have the last change, or it could miss that it is in the ensemble at all.
bool Steward::has_caught_up(const Holder& holder) const {
  const LogIndex match = driver_.match_index(holder.disk);
  return match >= driver_.applied().membership_index && match + caught_up_entries >= driver_.committed();
}

void Steward::propose(const Membership& next, MemberId member, std::string_view what, Instant now) {
  if (driver_.change(next, now)) {
    log::info("member {} {}", member, what);
  } else {
    hand_over(0, now);
  }
}

}  // namespace rookery::replica
