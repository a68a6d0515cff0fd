#include "member/replica/replica.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/proto.hpp"
#include "member/replica/envelope.hpp"
#include "member/replica/replica.pb.h"
#include "member/state/legacy.hpp"

namespace rookery::replica {
namespace {

/// A link with this many unsent bytes gets no more entries. With twice as many, it gets only urgent messages.
constexpr std::size_t congested_bytes = 16 * limits::mib;
/// For any member that is behind, even one that is down, the log is kept as far back as this many checkpoints.
constexpr std::size_t checkpoints_kept = 16;
/// For a member that is making progress, up to this much log is kept, or up to `max_kept_tree_sizes` times the size of
/// the tree if that is more. A member that is further behind catches up more quickly from a new snapshot.
constexpr std::uint64_t max_kept_bytes = 4'096 * limits::mib;
constexpr std::uint64_t max_kept_tree_sizes = 8;
/// A longer gap between two readings of the clock means that the process was not running.
constexpr Millis pause_threshold{500};
static_assert(pause_threshold > heartbeat_interval, "An idle member has a turn only once in each heartbeat interval.");
/// The leader takes no writes while it transfers leadership, so it waits this long before it tries again.
constexpr Millis leadership_transfer_interval = 3 * election_timeout;

}  // namespace

Replica::Replica(Options options, StoredLog log, Position checkpoint, const state::Machine& machine,
                 Environment& environment, const Now& now)
    : now_(now),
      environment_(environment),
      network_(environment.network()),
      machine_(machine),
      peers_(options.self, network_, driver_),
      driver_({environment.disk_id(), static_cast<unsigned>(environment.random_id() >> 1), environment.safeguards()},
              std::move(log), std::move(checkpoint), environment, environment, *this, now.steady),
      snapshots_(environment, driver_, peers_),
      quorum_(driver_, peers_),
      forwarder_(driver_, peers_),
      proposer_(options.self, state::legacy::marked_origin(environment.random_id()), options.rules, driver_, peers_,
                forwarder_, machine),
      session_tracker_(driver_, peers_, quorum_, machine, environment, environment.safeguards()),
      founding_(options.self, options.configured, options.may_found, environment, driver_, peers_, machine, now.steady),
      reconciler_(options.self, std::move(options.configured), environment, driver_, peers_, founding_, machine),
      health_(driver_, peers_, quorum_, environment.safeguards()),
      statuses_(options.self, driver_, machine, founding_, session_tracker_, peers_, quorum_, health_),
      last_awake_(now.steady) {}

// Messages from other members.

void Replica::on_message(MemberId from, std::string_view bytes, std::string attachment) {
  const Instant now = now_.steady;
  pb::Envelope envelope;
  if (!parse(envelope, bytes)) return;
  if (std::string* field = attached_field(envelope); field != nullptr && !attachment.empty())
    *field = std::move(attachment);
  if (!is_well_formed(envelope) || !peers_.admit(from, envelope, now)) return;
  switch (envelope.body_case()) {
    case pb::Envelope::kRaft:
      driver_.receive(envelope.disk(), *envelope.mutable_raft(), now);
      break;
    case pb::Envelope::kStatus:
      statuses_.receive(from, envelope, now);
      break;
    case pb::Envelope::kForward:
      forwarder_.on_batch(envelope.disk(), std::move(*envelope.mutable_forward()), now_);
      break;
    case pb::Envelope::kReceiptRequest:
      forwarder_.on_receipt_request(from, envelope.receipt_request());
      break;
    case pb::Envelope::kReceipt:
      forwarder_.on_receipt(envelope.receipt());
      break;
    case pb::Envelope::kTouch:
      session_tracker_.on_touch(from, envelope.touch(), now);
      break;
    case pb::Envelope::kConfirm:
      session_tracker_.on_confirm(envelope.confirm(), now);
      break;
    case pb::Envelope::kChunk:
      snapshots_.on_chunk(from, *envelope.mutable_chunk(), now);
      break;
    case pb::Envelope::kChunkAck:
      snapshots_.on_ack(from, envelope.chunk_ack(), now);
      break;
    case pb::Envelope::kTransferLeadership:
      reconciler_.transfer_leadership(envelope.transfer_leadership(), now);
      break;
    case pb::Envelope::kInquiry:
      if (inquiry_handler_) inquiry_handler_(from, envelope.inquiry());
      break;
    case pb::Envelope::BODY_NOT_SET:  // The body is of a kind that only a newer release knows.
      break;
  }
}

/// A restart waits for the writes that are under way. If a disk hangs, the member would stop answering everything, even
/// its health probes. So the snapshot is held back until there are no such writes.
std::unique_ptr<SnapshotWriter> Replica::take_snapshot() {
  if (driver_.log().queued_writes() > 0 || health_.is_saving_checkpoint()) return nullptr;
  return snapshots_.take_received();
}

void Replica::on_link_up(MemberId peer) {
  peers_.on_link_up(peer);
  snapshots_.on_link_up(peer);
  statuses_.send_to(peer, now_.steady);
}

void Replica::on_link_down(MemberId peer) {
  peers_.on_link_down(peer);
  driver_.on_link_closed(peers_.all().at(peer).disk, now_.steady);
}

// Timers.

bool Replica::notice_pause() {
  const Instant::duration gap = now_.steady - last_awake_;
  last_awake_ = now_.steady;
  if (gap <= pause_threshold) return false;
  // Up to one heartbeat interval of the gap may have been an ordinary wait for the next turn.
  session_tracker_.on_pause(gap - heartbeat_interval, now_.steady);
  driver_.on_resumed(now_.steady);
  health_.on_resumed(now_.steady);
  update_condition();
  return true;
}

/// The order is required:
///
/// 1. The driver learns the state of the links before it checks its timeouts, which depend on that state.
/// 2. The steps that can change the term, the leader or the membership come before `update_condition`.
/// 3. The decision to transfer leadership and the status both use the updated Condition (this member's health).
void Replica::tick() {
  const Instant now = now_.steady;
  driver_.set_slow_link_allowance(quorum_.slow_link_allowance());
  driver_.set_hears_majority(quorum_.hears_majority(now), now);

  driver_.tick(now);
  founding_.tick(now);
  reconciler_.tick(now);
  update_condition();

  transfer_leadership_if_sick();
  statuses_.tick(now);
  session_tracker_.tick(now);
  snapshots_.tick(now);
  log_new_leader();
}

Instant Replica::next_tick() const {
  return std::min({driver_.next_tick(), statuses_.next_tick(), session_tracker_.next_tick(now_.steady)});
}

void Replica::update_condition() {
  const Instant now = now_.steady;
  quorum_.tick(now);
  health_.tick({.reason_not_to_serve = founding_.reason_not_to_serve(now),
                .has_replayed = proposer_.is_registered() && founding_.is_founded(),
                .has_vote = reconciler_.has_own_vote()},
               now);
}

void Replica::transfer_leadership_if_sick() {
  const Instant now = now_.steady;
  if (now < next_leadership_transfer_ || !health_.should_transfer_leadership(now)) return;
  const bool has_transferee = reconciler_.transfer_leadership(0, now);
  if (!has_transferee) return;
  next_leadership_transfer_ = now + leadership_transfer_interval;
  log::warning("this member hands over the lead, since {}", describe(condition().ailment));
}

void Replica::log_new_leader() {
  const std::pair leader(driver_.term(), peers_.leader());
  if (leader.second == 0 || leader == logged_leader_) return;
  logged_leader_ = leader;
  if (!is_alone()) log::info("member {} leads in term {}", leader.second, leader.first);
}

// Requests from the member.

void Replica::compact(const Position& checkpoint, std::size_t checkpoint_bytes) {
  const Log& log = driver_.log();
  LogIndex keep_from = checkpoint.index + 1;
  for (const RaftMember& member : log.membership().members) {
    if (member.disk == driver_.self()) continue;
    const Peers::Peer* peer = peers_.find(member.id);
    // The last entry that the member has is kept too, because the next AppendEntries must give that entry's term.
    const LogIndex needed = snapshots_.sending_to(member.id).value_or(peer != nullptr ? peer->applied : 0);
    const std::uint64_t max_bytes = log_bytes_kept_for(peer, checkpoint_bytes);
    keep_from = std::min(keep_from, log.first_index_within(checkpoint.index, max_bytes, needed));
  }
  driver_.compact(checkpoint, keep_from, now_.steady);
}

/// Writes go on while a member receives and loads a snapshot. If their entries were dropped before that member has
/// worked through them, it would need another snapshot, and under steady writes it would never catch up.
std::uint64_t Replica::log_bytes_kept_for(const Peers::Peer* peer, std::size_t checkpoint_bytes) const {
  const std::uint64_t min_bytes = checkpoints_kept * checkpoint_bytes;
  const bool makes_progress =
      peer != nullptr && peer->last_progress && now_.steady - *peer->last_progress < catch_up_timeout;
  if (!makes_progress || !environment_.safeguards().keep(Safeguard::keep_log_for_returning_member)) return min_bytes;
  const std::uint64_t useful = std::max<std::uint64_t>(max_kept_bytes, max_kept_tree_sizes * machine_.tree().bytes());
  // The kept log may be no larger than the volume's remaining free space. So it takes at most half of the space that
  // would be free without it.
  return std::max(min_bytes, std::min(useful, environment_.free_log_bytes()));
}

void Replica::request_leadership_transfer(MemberId transferee) {
  if (driver_.is_leader()) {
    reconciler_.transfer_leadership(transferee, now_.steady);
  } else if (peers_.leader() != 0) {
    pb::Envelope envelope;
    envelope.set_transfer_leadership(transferee);
    peers_.send(peers_.leader(), envelope);
  }
}

void Replica::send_inquiry(MemberId to, std::string message) {
  // Replication has priority on a congested link. The operator is told which members did not answer.
  if (network_.backlog(to) >= congested_bytes) return;
  pb::Envelope envelope;
  envelope.set_inquiry(std::move(message));
  peers_.send(to, envelope);
}

// The driver's transport. Raft addresses a member by its disk, and the network by its id.

Driver::Transport::Room Replica::room_to(DiskId to) {
  const MemberId member = peers_.member_with(to);
  if (member == 0 || network_.backlog(member) > 2 * congested_bytes) return Room::none;
  const bool takes_entries = peers_.reachable(member, now_.steady) != nullptr &&
                             network_.backlog(member) < congested_bytes && !snapshots_.sending_to(member);
  return takes_entries ? Room::for_entries : Room::for_heartbeats;
}

bool Replica::has_backlog(DiskId to) {
  const MemberId member = peers_.member_with(to);
  return member != 0 && network_.backlog(member) > 0;
}

void Replica::send(DiskId to, pb::Raft& message, Payload last_payload) {
  const MemberId member = peers_.member_with(to);
  if (member == 0) return;
  pb::Envelope envelope;
  *envelope.mutable_raft() = std::move(message);
  peers_.send(member, envelope, std::move(last_payload));
}

void Replica::send_snapshot(DiskId to) {
  const MemberId member = peers_.member_with(to);
  if (member == 0) return;
  // A member whose disk hangs cannot install a snapshot.
  const Ailment ailment = peers_.all().at(member).condition.ailment;
  if (ailment != Ailment::log && ailment != Ailment::checkpoint) snapshots_.start(member, now_.steady);
}

}  // namespace rookery::replica
