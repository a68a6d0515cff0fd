#include "member/replica/founding.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/log.hpp"

namespace rookery::replica {
namespace {

std::size_t voters_in(const Roster& roster) { return std::ranges::count(roster, false, &ServerLine::is_observer); }
std::size_t majority_of(const Roster& roster) { return voters_in(roster) / 2 + 1; }

std::string as_list(const std::vector<MemberId>& ids) { return fmt::format("{}", fmt::join(ids, ", ")); }

bool supports(const Peers::Peer& peer, std::uint64_t ensemble) {
  // An empty member of release 0.2.0 does not say which ensemble it supports. It joins whichever one adds it.
  const bool is_empty_and_old = peer.ensemble == 0 && peer.stamp != 0 && peer.condition.readiness == Readiness::unknown;
  return peer.supported_ensemble == ensemble || is_empty_and_old;
}

}  // namespace

Founding::Founding(MemberId self, Roster configured, bool may_found_empty, Environment& environment, Driver& driver,
                   const Peers& peers, const state::Machine& machine, Instant now)
    : self_(self),
      configured_(std::move(configured)),
      may_found_empty_(may_found_empty),
      environment_(environment),
      driver_(driver),
      peers_(peers),
      machine_(machine),
      discovery_end_(now + environment.network().discovery_time()) {}

void Founding::tick(Instant now) {
  if (is_founded() && !lacks_majority()) has_had_majority_ = true;
  if (driver_.log().last() == 0) {
    choose_ensemble_to_support(now);
    found_if_all_empty(now);
  } else if (!may_found()) {
    count_supporters(now);
  } else if (const MemberId other = rival(); other != 0) {
    if (!reminder_.poll(now)) return;
    log::error(
        "this member serves no clients, since member {} belongs to another ensemble of the same servers. To keep that "
        "ensemble, start this member on an empty dataDir. To keep this member's data, start the others on empty ones, "
        "or stop them and restart this member",
        other);
  }
}

std::optional<Readiness> Founding::reason_not_to_serve(Instant now) const {
  if (rival() != 0) return Readiness::giving_way;
  // A recovered member first gives the members of a rival ensemble the time to make links with it.
  if (awaits_majority() || (lacks_majority() && now < discovery_end_)) return Readiness::awaiting_members;
  return std::nullopt;
}

std::vector<MemberId> Founding::missing_voters(const auto& test, Instant now) const {
  std::vector<MemberId> missing;
  for (const ServerLine& server : configured_) {
    if (server.is_observer || server.id == self_) continue;
    const Peers::Peer* peer = peers_.reachable(server.id, now);
    if (peer == nullptr || !test(*peer)) missing.push_back(server.id);
  }
  return missing;
}

// An empty member.

bool Founding::forbids_founding(Instant now) const {
  return !may_found_empty_ || std::ranges::any_of(peers_.all(), [&](const auto& entry) {
    return entry.second.ensemble != 0 && peers_.reachable(entry.first, now) != nullptr;
  });
}

/// An empty disk may have been wiped, so it takes all the voters, not a majority, to tell that there is no ensemble
/// yet. Even then their zoo.cfg may be out of date. So they wait for the discovery time, in which any member that was
/// added later makes a link with one of them and shows that it has data.
void Founding::found_if_all_empty(Instant now) {
  const std::vector<MemberId> unreachable = missing_voters([](const Peers::Peer&) { return true; }, now);
  const bool is_forbidden = forbids_founding(now) || std::ranges::any_of(configured_, [&](const ServerLine& server) {
                              const Peers::Peer* peer = peers_.reachable(server.id, now);
                              return peer != nullptr && peer->forbids_founding;
                            });
  if (is_forbidden || !unreachable.empty()) {
    found_at_.reset();
    if (reminder_.poll(now)) explain_wait(unreachable);
    return;
  }
  if (!found_at_) found_at_ = now + (configured_.empty() ? Millis(0) : environment_.network().discovery_time());
  if (now < *found_at_) return;

  Membership membership = founders();
  if (membership.members.empty() || membership.members.front().id != self_) return;
  membership.ensemble = environment_.random_id();
  if (membership.members.size() > 1) log::info("founding ensemble {:016x}", membership.ensemble);
  driver_.found(membership, now);
}

/// The voters in zoo.cfg, by rising id, with their disks. All of them must be reachable. A standalone server has no
/// server lines, and is its own only voter.
Membership Founding::founders() const {
  Membership membership;
  if (configured_.empty()) membership.members.push_back({driver_.self(), self_, true});
  for (const ServerLine& server : configured_) {
    if (server.is_observer) continue;
    const DiskId disk = server.id == self_ ? driver_.self() : peers_.all().at(server.id).disk;
    membership.members.push_back({disk, server.id, true});
  }
  return membership;
}

void Founding::explain_wait(const std::vector<MemberId>& unreachable) const {
  // A member with data counts even if it is no longer reachable. Otherwise a short stall of that member would make the
  // log advise the operator to found a new ensemble.
  const auto with_data =
      std::ranges::find_if(peers_.all(), [](const auto& entry) { return entry.second.ensemble != 0; });
  if (with_data != peers_.all().end()) {
    log::info(
        "this member has no data, and waits to be let into the ensemble of member {0}. If that has lost its majority "
        "for good, run `rookery recover` on a member with data; if its data is not wanted, stop member {0}",
        with_data->first);
  } else if (!unreachable.empty()) {
    log::info(
        "this member has no data, and cannot reach member {}. A new ensemble needs all its voters at its first "
        "start; to found one without them, stop this member and run `rookery recover`",
        as_list(unreachable));
  } else {
    log::info(
        "this member has no data, and founds no ensemble, since a member has db.autocreate=false or hears of data");
  }
}

/// If two members were restored, an empty member that supported both could give each a majority. So an empty member
/// supports one ensemble, and chooses again only when the member that had that ensemble comes back with other data.
void Founding::choose_ensemble_to_support(Instant now) {
  const auto is_supported = [this](const auto& entry) { return entry.second.ensemble == supported_ensemble_; };
  if (supported_ensemble_ != 0 && std::ranges::any_of(peers_.all(), is_supported)) return;
  const auto waiting = std::ranges::find_if(peers_.all(), [&](const auto& entry) {
    const Peers::Peer* peer = peers_.reachable(entry.first, now);
    return peer != nullptr && peer->condition.readiness == Readiness::awaiting_members;
  });
  supported_ensemble_ = waiting != peers_.all().end() ? waiting->second.ensemble : 0;
}

// A member whose data was imported, restored or recovered.

/// This member's data was imported or restored, and the ensemble that is to hold the data is not yet founded.
bool Founding::awaits_majority() const {
  return driver_.applied().awaits_majority && !is_founded() && !configured_.empty() &&
         driver_.log().membership().is_only_voter(driver_.self());
}

/// If a majority of the voters has no other data, too few remain for an earlier ensemble to elect a leader.
void Founding::count_supporters(Instant now) {
  const std::uint64_t ensemble = driver_.log().membership().ensemble;
  const std::vector<MemberId> missing =
      missing_voters([ensemble](const Peers::Peer& peer) { return supports(peer, ensemble); }, now);
  has_majority_support_ = voters_in(configured_) - missing.size() >= majority_of(configured_);
  if (has_majority_support_) return;
  if (!reminder_.poll(now)) return;
  log::warning(
      "this member's data was imported or restored, and it serves once a majority of the listed voters has linked to "
      "it. It waits for member {}, which must start with nothing but myid in dataDir. To serve without them, stop this "
      "member and run `rookery recover`",
      as_list(missing));
}

/// Fewer than a majority of the roster's voters vote in this ensemble, so another ensemble of the same servers could
/// have a leader. That is also true for a moment while an operator grows a running ensemble. Such an ensemble has had
/// its majority before and has the right to serve, so it does not count as lacking one.
bool Founding::lacks_majority() const {
  return !has_had_majority_ && is_founded() && driver_.log().membership().voters() < majority_of(machine_.roster());
}

/// Returns a listed member of another ensemble to which this ensemble must give way, or 0. What a member has last said
/// still counts after its link has closed. Otherwise a partition would let both ensembles serve again.
MemberId Founding::rival() const {
  if (!lacks_majority()) return 0;
  std::size_t foreign_voters = 0;
  for (const ServerLine& server : machine_.roster()) {
    const Peers::Peer* peer = peers_.foreign(server.id);
    if (peer == nullptr) continue;
    if (!server.is_observer) ++foreign_voters;
    // A majority of foreign voters is about to elect a leader, so there is no need to wait until it has one.
    if (peer->has_had_leader || foreign_voters >= majority_of(machine_.roster())) return server.id;
  }
  return 0;
}

bool Founding::has_active_rival() const {
  return lacks_majority() && std::ranges::any_of(machine_.roster(), [this](const ServerLine& server) {
           const Peers::Peer* peer = peers_.foreign(server.id);
           return peer != nullptr && peer->is_linked && peer->has_had_leader && peer->condition.has_leader();
         });
}

}  // namespace rookery::replica
