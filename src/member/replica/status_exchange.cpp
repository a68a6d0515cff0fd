#include "member/replica/status_exchange.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "member/replica/replica.pb.h"
#include "member/replica/status.hpp"

namespace rookery::replica {

void StatusExchange::receive(MemberId from, const pb::Envelope& envelope, Instant now) {
  const pb::Status& status = envelope.status();
  const std::int64_t previous_stamp = peers_.all().at(from).stamp;
  if (status.stamp() >= previous_stamp) {
    peers_.record_status(from, status, now);
    // Each status echoes the stamp of the last one received. The first status on a link is answered at once, so that
    // the peer gets its first echo without waiting for the next broadcast.
    if (previous_stamp == 0) send_to(from, now);
    if (status.leads() && status.term() >= driver_.term()) {
      quorum_.on_leader_status(status, now);
      warn_if_unlisted(status);
    }
  }

  // What a leader of our ensemble says about the commit index stays true, even if the status or its term is old.
  if (!status.leads() || status.echo() == 0 || envelope.ensemble() != driver_.log().membership().ensemble) return;
  // A leader of release 0.2.0 does not send its commit index, so its applied index stands in.
  const LogIndex commit = status.has_condition() ? status.commit() : status.applied();
  if (commit != 0) health_.on_leader_commit(commit, valid_as_of(status, now), now);
}

void StatusExchange::warn_if_unlisted(const pb::Status& leader_status) {
  const bool is_unlisted = !leader_status.lists() && !leader_status.replicates_to();
  if (is_unlisted && !is_unlisted_) {
    log::warning(
        "member {} is not listed in the ensemble, and serves no clients. Stop it, or add it with `rookery members "
        "--add`",
        self_);
  }
  is_unlisted_ = is_unlisted;
}

void StatusExchange::tick(Instant now) {
  const Urgent urgent{driver_.term(), quorum_.leads_with_majority(now), health_.condition(),
                      founding_.supported_ensemble()};
  if (urgent == announced_ && now < next_broadcast_) return;
  announced_ = urgent;
  next_broadcast_ = now + heartbeat_interval;
  // A member restarts to install a snapshot, and is not told of the links that stayed up. If the members at both ends
  // of a link have restarted like this, each would wait forever for the other's first status. So statuses go to all of
  // Raft's members, whether or not a link to them is known to be up.
  peers_.add_raft_members();
  for (const auto& [id, peer] : peers_.all()) send_to(id, now);
}

void StatusExchange::send_to(MemberId to, Instant now) {
  const Peers::Peer& peer = peers_.all().at(to);
  const Membership& membership = driver_.log().membership();
  const bool is_roster_current = driver_.applied().term == driver_.term() && machine_.ensemble() == membership.ensemble;

  pb::Envelope envelope;
  pb::Status& status = *envelope.mutable_status();
  status.set_stamp(stamp_of(now));
  status.set_echo(peer.stamp);
  status.set_term(driver_.term());
  status.set_leads(quorum_.leads_with_majority(now));
  if (status.leads()) status.set_past_lease_ns(quorum_.time_past_lease(now).count());
  status.set_replicates_to(membership.find(peer.disk) != nullptr);
  status.set_lists(find_line(machine_.roster(), to) != nullptr || !is_roster_current);
  status.set_applied(std::min(health_.last_finished(), driver_.log().durable()));
  status.set_zxid(to_int(machine_.last_zxid()));
  status.set_forbids_founding(founding_.forbids_founding(now));
  write_condition(announced_.condition, status);
  if (driver_.has_committed_own_term()) status.set_commit(driver_.committed());
  status.set_supported_ensemble(founding_.supported_ensemble());
  status.set_unreported_ns(session_tracker_.time_unreported(now).count());
  peers_.send(to, envelope);
}

}  // namespace rookery::replica
