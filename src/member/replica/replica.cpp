#include "member/replica/replica.hpp"

#include "base/log.hpp"
#include "base/proto.hpp"
#include "member/replica/replica.pb.h"

namespace rookery::replica {
namespace {

/// No entries are added to a link with this much unsent.
constexpr std::size_t congested_bytes = 16 * limits::mib;
/// The log of this many checkpoints is kept for any member that is behind, even one that is down.
constexpr std::size_t checkpoints_kept = 16;
/// A member that makes progress may be behind by this much, or by this many times the tree if that is more. Beyond
/// that, a new snapshot is the quicker way to catch up.
constexpr std::uint64_t most_kept_bytes = 4'096 * limits::mib;
constexpr std::uint64_t most_kept_trees = 8;
/// A member has a turn at least every heartbeat interval, so a gap of this length means that it was not running.
constexpr Millis shortest_pause{500};
/// The leader takes no writes while it hands over, so a hand-over that has failed is not repeated at once.
constexpr Millis hand_over_interval = 3 * election_timeout;

}  // namespace

Replica::Replica(Options options, StoredLog log, Position checkpoint, const state::Machine& machine,
                 Environment& environment, const Now& now)
    : now_(now),
      environment_(environment),
      network_(environment.network()),
      machine_(machine),
      peers_(options.self, options.may_found, network_, driver_, machine),
      transfers_(environment, driver_, peers_),
      driver_({environment.disk_id(), static_cast<unsigned>(environment.random_id() >> 1), environment.safeguards()},
              std::move(log), std::move(checkpoint), environment, *this, now.steady),
      proposer_(options.self, state::marked_origin(environment.random_id()), options.rules, driver_, peers_, machine),
      session_tracker_(driver_, peers_, machine, environment.safeguards()),
      founding_(options.self, options.configured, environment, driver_, peers_, machine, now.steady),
      reconciler_(options.self, std::move(options.configured), environment, driver_, peers_, founding_, machine),
      health_(driver_, peers_, environment.safeguards()),
      last_awake_(now.steady) {}

std::unique_ptr<SnapshotWriter> Replica::on_message(MemberId from, std::string_view bytes) {
  const Instant now = now_.steady;
  pb::Envelope envelope;
  if (!parse(envelope, bytes) || !peers_.admit(from, envelope, now)) return nullptr;
  switch (envelope.body_case()) {
    case pb::Envelope::kRaft:
      driver_.receive(envelope.disk(), *envelope.mutable_raft(), now);
      break;
    case pb::Envelope::kStatus:
      on_status(from, envelope);
      break;
    case pb::Envelope::kForward:
      // A removed member never sees its batches applied, and would send them to whoever leads, however much later.
      if (driver_.can_submit() && driver_.log().membership().find(envelope.disk()) != nullptr) {
        // The leader's clock decides when a node's time to live is over, so it must also decide when that time began.
        state::set_time(*envelope.mutable_forward(), now_.unix_ms);
        driver_.submit(std::make_shared<const std::string>(std::move(*envelope.mutable_forward())), now);
      }
      break;
    case pb::Envelope::kTouch:
      session_tracker_.on_touch(from, envelope.touch(), now);
      break;
    case pb::Envelope::kConfirm:
      session_tracker_.on_confirm(envelope.confirm(), now);
      break;
    case pb::Envelope::kChunk:
      return transfers_.on_chunk(from, envelope.chunk(), now);
    case pb::Envelope::kChunkAck:
      transfers_.on_ack(from, envelope.chunk_ack(), now);
      break;
    case pb::Envelope::kHandOver:
      reconciler_.transfer_leadership(envelope.hand_over(), now);
      break;
    case pb::Envelope::kInquiry:
      if (take_inquiry_) take_inquiry_(from, envelope.inquiry());
      break;
    case pb::Envelope::BODY_NOT_SET:  // From a newer release.
      break;
  }
  return nullptr;
}

void Replica::on_status(MemberId from, const pb::Envelope& envelope) {
  const pb::Status& status = envelope.status();
  peers_.on_status(from, status, now_.steady);
  if (!status.leads() || status.echo() == 0 || envelope.ensemble() != driver_.log().membership().ensemble) return;
  // A leader of release 0.2.0 tells only what it has applied.
  const LogIndex commit = status.has_condition() ? status.commit() : status.applied();
  if (commit != 0) health_.on_leader_commit(commit, vouched_time(status, now_.steady), now_.steady);
}

void Replica::on_link_down(MemberId peer) {
  peers_.on_link_down(peer);
  driver_.on_link_closed(peers_.all().at(peer).disk, now_.steady);
}

bool Replica::notice_pause() {
  const Instant::duration gap = now_.steady - last_awake_;
  last_awake_ = now_.steady;
  if (gap <= shortest_pause) return false;
  // Up to one heartbeat interval of the gap may have been an ordinary wait for the next turn.
  session_tracker_.on_pause(gap - heartbeat_interval, now_.steady);
  driver_.on_resumed(now_.steady);
  health_.on_resumed(now_.steady);
  review_health();
  return true;
}

void Replica::review_health() {
  const Instant now = now_.steady;
  peers_.review_contact(now);
  health_.tick({.hindrance = founding_.hindrance(now),
                .has_replayed = proposer_.is_registered() && founding_.is_founded(),
                .has_vote = reconciler_.has_own_vote()},
               now);
}

void Replica::tick() {
  const Instant now = now_.steady;
  driver_.allow_for_slow_links(peers_.slow_link_allowance());
  driver_.set_hears_majority(peers_.hears_majority(now), now);
  driver_.tick(now);
  founding_.tick(now);
  reconciler_.tick(now);
  review_health();
  if (now >= next_hand_over_ && health_.should_hand_over(now) && reconciler_.transfer_leadership(0, now)) {
    next_hand_over_ = now + hand_over_interval;
    log::warning("this member hands over the lead, since {}", describe(condition().ailment));
  }
  peers_.tick(condition(), now);
  session_tracker_.tick(now);
  transfers_.tick(now);
  const std::pair leader(driver_.term(), peers_.leader());
  if (leader.second != 0 && std::exchange(logged_leader_, leader) != leader && !is_alone()) {
    log::info("member {} leads in term {}", leader.second, leader.first);
  }
}

Instant Replica::next_tick() const {
  return std::min({driver_.next_tick(), peers_.next_tick(), session_tracker_.next_tick(now_.steady)});
}

void Replica::compact(const Position& checkpoint, std::size_t checkpoint_bytes) {
  LogIndex keep_from = checkpoint.index + 1;
  for (const RaftMember& holder : driver_.log().membership().members) {
    if (holder.disk == driver_.self()) continue;
    const auto found = peers_.all().find(holder.id);
    const Peers::Peer peer = found != peers_.all().end() ? found->second : Peers::Peer();
    // Its last entry stays too, since the next append names that entry's term.
    const LogIndex needed = transfers_.sending_to(holder.id).value_or(peer.applied);
    keep_from =
        std::min(keep_from, driver_.log().reach(checkpoint.index, log_bytes_kept_for(peer, checkpoint_bytes), needed));
  }
  driver_.compact(checkpoint, keep_from, now_.steady);
}

/// Writes go on while a member receives and loads a snapshot. If their log were dropped before that member has worked
/// through it, it would need another snapshot, and under steady writes it would never catch up.
std::uint64_t Replica::log_bytes_kept_for(const Peers::Peer& peer, std::size_t checkpoint_bytes) const {
  const std::uint64_t least = checkpoints_kept * checkpoint_bytes;
  const bool makes_progress = peer.progressed && now_.steady - *peer.progressed < transfer_timeout;
  if (!makes_progress || !environment_.safeguards().keep(Safeguard::keep_log_for_returning_member)) return least;
  const std::uint64_t useful = std::max<std::uint64_t>(most_kept_bytes, most_kept_trees * machine_.tree().bytes());
  // Keeping no more than is still free leaves the volume at least half of the room that it would otherwise have.
  return std::max(least, std::min(useful, environment_.free_log_bytes()));
}

void Replica::request_leadership_transfer(MemberId heir) {
  if (driver_.is_leader()) {
    reconciler_.transfer_leadership(heir, now_.steady);
  } else if (peers_.leader() != 0) {
    pb::Envelope envelope;
    envelope.set_hand_over(heir);
    peers_.send(peers_.leader(), envelope);
  }
}

void Replica::send_inquiry(MemberId to, std::string message) {
  if (network_.backlog(to) >= congested_bytes) return;  // The log comes first, and the asker will name who was silent.
  pb::Envelope envelope;
  envelope.set_inquiry(std::move(message));
  peers_.send(to, envelope);
}

Driver::Transport::Room Replica::room_to(DiskId to) {
  const MemberId member = peers_.member_with(to);
  if (member == 0 || network_.backlog(member) > 2 * congested_bytes) return Room::none;
  const bool takes_entries = peers_.reachable(member, now_.steady) != nullptr &&
                             network_.backlog(member) < congested_bytes && !transfers_.sending_to(member);
  return takes_entries ? Room::for_entries : Room::for_heartbeats;
}

void Replica::send(DiskId to, pb::Raft& message) {
  const MemberId member = peers_.member_with(to);
  if (member == 0) return;
  pb::Envelope envelope;
  *envelope.mutable_raft() = std::move(message);
  peers_.send(member, envelope);
}

void Replica::send_snapshot(DiskId to) {
  const MemberId member = peers_.member_with(to);
  if (member == 0) return;
  // Installing a snapshot waits for the disk. A member whose disk hangs would stop answering even its probes.
  const Ailment ailment = peers_.all().at(member).condition.ailment;
  if (ailment != Ailment::log && ailment != Ailment::checkpoint) transfers_.start(member, now_.steady);
}

}  // namespace rookery::replica
