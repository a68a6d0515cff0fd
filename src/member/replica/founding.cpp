#include "member/replica/founding.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace rookery::replica {
namespace {

using namespace std::chrono_literals;

std::size_t majority_of(const Roster& roster) {
  return std::ranges::count(roster, false, &ServerLine::is_observer) / 2 + 1;
}

/// An empty member of release 0.2.0 does not say whom it supports, and joins whoever lets it in.
bool supports(const Peers::Peer& peer, std::uint64_t ensemble) {
  return peer.supports == ensemble ||
         (peer.ensemble == 0 && peer.stamp != 0 && peer.condition.readiness == Readiness::unknown);
}

}  // namespace

Founding::Founding(MemberId self, Roster configured, Environment& environment, Driver& driver, Peers& peers,
                   const state::Machine& machine, Instant now)
    : self_(self),
      configured_(std::move(configured)),
      environment_(environment),
      driver_(driver),
      peers_(peers),
      machine_(machine),
      found_by_all_(now + environment.network().discovery_time()) {}

void Founding::tick(Instant now) {
  has_had_majority_ = has_had_majority_ || (is_founded() && !lacks_majority());
  if (driver_.log().last() == 0) {
    choose_whom_to_support(now);
    found_if_all_empty(now);
  } else if (!may_found()) {
    count_supporters(now);
  } else if (const MemberId other = rival(); other != 0 && is_time_to_explain(now)) {
    log::error(
        "this member serves no clients, since member {} belongs to another ensemble of the same servers. To keep that "
        "ensemble, start this member on an empty dataDir. To keep this member's data, start the others on empty ones, "
        "or stop them and restart this member",
        other);
  }
}

/// An empty disk may be a wiped one, so only all the voters together can tell that there is no ensemble yet. Even they
/// may have an outdated zoo.cfg, so members that were added since get the time to call on any of them.
void Founding::found_if_all_empty(Instant now) {
  Membership founders;
  std::string missing;
  bool is_forbidden = peers_.forbids_founding(now);
  if (configured_.empty()) founders.members.push_back({driver_.self(), self_, true});
  for (const ServerLine& server : configured_) {
    const Peers::Peer* peer = peers_.reachable(server.id, now);
    is_forbidden |= peer != nullptr && peer->forbids_founding;
    if (server.is_observer) continue;
    if (server.id == self_ || peer != nullptr) {
      founders.members.push_back({server.id == self_ ? driver_.self() : peer->disk, server.id, true});
    } else {
      missing += fmt::format("{} {}", missing.empty() ? "" : ",", server.id);
    }
  }
  if (is_forbidden || !missing.empty()) {
    found_at_.reset();
    return explain_wait(missing, now);
  }
  if (!found_at_) found_at_ = now + (configured_.empty() ? Millis(0) : environment_.network().discovery_time());
  if (now < *found_at_ || founders.members.empty() || founders.members.front().id != self_) return;
  founders.ensemble = environment_.random_id();
  if (founders.members.size() > 1) log::info("founding ensemble {:016x}", founders.ensemble);
  driver_.found(founders, now);
}

void Founding::explain_wait(std::string_view missing, Instant now) {
  if (!is_time_to_explain(now)) return;
  // One that was heard earlier counts too, so that a stall is never answered with the advice to found anew.
  const auto with_data =
      std::ranges::find_if(peers_.all(), [](const auto& entry) { return entry.second.ensemble != 0; });
  if (with_data != peers_.all().end()) {
    log::info(
        "this member has no data, and waits to be let into the ensemble of member {0}. If that has lost its majority "
        "for good, run `rookery recover` on a member with data; if its data is not wanted, stop member {0}",
        with_data->first);
  } else if (!missing.empty()) {
    log::info(
        "this member has no data, and cannot reach member{}. A new ensemble needs all its voters at its first "
        "start; to found one without them, stop this member and run `rookery recover`",
        missing);
  } else {
    log::info(
        "this member has no data, and founds no ensemble, since a member has db.autocreate=false or hears of data");
  }
}

/// If two members were restored, an empty one that counted for both would give each a majority. So it supports one,
/// and changes its mind only when that member comes back with other data.
void Founding::choose_whom_to_support(Instant now) {
  const auto has_supported_data = [this](const auto& entry) { return entry.second.ensemble == peers_.supported(); };
  if (peers_.supported() != 0 && std::ranges::any_of(peers_.all(), has_supported_data)) return;
  const auto waiting = std::ranges::find_if(peers_.all(), [&](const auto& entry) {
    const Peers::Peer* peer = peers_.reachable(entry.first, now);
    return peer != nullptr && peer->condition.readiness == Readiness::awaiting_members;
  });
  peers_.support(waiting != peers_.all().end() ? waiting->second.ensemble : 0);
}

bool Founding::awaits_majority() const {
  return driver_.applied().awaits_majority && !is_founded() && !configured_.empty() &&
         driver_.log().membership().is_only_voter(driver_.self());
}

/// A majority that has no other data leaves too few members for an earlier ensemble to elect a leader.
void Founding::count_supporters(Instant now) {
  std::size_t supporters = 0;
  std::string missing;
  for (const ServerLine& server : configured_) {
    if (server.is_observer) continue;
    const Peers::Peer* peer = peers_.reachable(server.id, now);
    if (server.id == self_ || (peer != nullptr && supports(*peer, driver_.log().membership().ensemble))) {
      ++supporters;
    } else {
      missing += fmt::format("{} {}", missing.empty() ? "" : ",", server.id);
    }
  }
  has_supporters_ = supporters >= majority_of(configured_);
  if (has_supporters_ || !is_time_to_explain(now)) return;
  log::warning(
      "this member's data was imported or restored, and it serves once a majority of the listed voters has linked to "
      "it. It waits for member{}, which must start with nothing but myid in dataDir. To serve without them, stop this "
      "member and run `rookery recover`",
      missing);
}

/// Once a majority of the roster votes in this ensemble, no other ensemble of the same servers can have a leader. A
/// running ensemble that an operator grows also has too few voters for a moment, but it is the one with the right to
/// serve.
bool Founding::lacks_majority() const {
  return !has_had_majority_ && is_founded() && driver_.log().membership().voters() < majority_of(machine_.roster());
}

/// What a member has last said counts even after its link has closed, or a partition would bring back two leaders.
MemberId Founding::rival() const {
  if (!lacks_majority()) return 0;
  std::size_t foreign = 0;
  for (const ServerLine& server : machine_.roster()) {
    const auto peer = peers_.all().find(server.id);
    if (peer == peers_.all().end() || !peers_.is_foreign(peer->second)) continue;
    if (!server.is_observer) ++foreign;
    // A majority of foreign members is about to elect a leader, so there is no need to wait for that.
    if (peer->second.has_had_leader || foreign >= majority_of(machine_.roster())) return server.id;
  }
  return 0;
}

bool Founding::has_active_rival() const {
  return lacks_majority() && std::ranges::any_of(machine_.roster(), [this](const ServerLine& server) {
           const auto peer = peers_.all().find(server.id);
           return peer != peers_.all().end() && peers_.is_foreign(peer->second) && peer->second.is_linked &&
                  peer->second.has_had_leader && peer->second.condition.has_leader();
         });
}

std::optional<Readiness> Founding::hindrance(Instant now) const {
  if (rival() != 0) return Readiness::giving_way;
  if (awaits_majority() || (lacks_majority() && now < found_by_all_)) return Readiness::awaiting_members;
  return std::nullopt;
}

bool Founding::is_time_to_explain(Instant now) {
  if (!next_explanation_) next_explanation_ = now + 3s;
  if (now < *next_explanation_) return false;
  next_explanation_ = now + 30s;
  return true;
}

}  // namespace rookery::replica
