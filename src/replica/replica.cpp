#include "replica/replica.hpp"

#include "base/log.hpp"
#include "base/proto.hpp"
#include "replica/replica.pb.h"

namespace rookery::replica {
namespace {

/// No entries are added to a link with this much unsent.
constexpr std::size_t congested_bytes = 16 * limits::mib;
/// The most log that is kept for a member that is behind, and for one whose snapshot is on its way, in checkpoints.
constexpr std::size_t kept_for_laggard = 16;
constexpr std::size_t kept_for_transfer = 256;

}  // namespace

Replica::Replica(Options options, StoredLog log, Position checkpoint, const state::Machine& machine,
                 Environment& environment, const Now& now)
    : now_(now),
      network_(environment.network()),
      peers_(options.self, network_, driver_, machine),
      transfers_(environment, driver_, peers_),
      driver_({environment.disk_id(), static_cast<unsigned>(environment.random_id() >> 1)}, std::move(log),
              std::move(checkpoint), environment, *this, now.steady),
      proposer_(options.self, state::marked_origin(environment.random_id()), options.rules, driver_, peers_, machine),
      liveness_(driver_, peers_, machine),
      steward_(options.self, std::move(options.configured), environment, driver_, peers_, machine) {}

std::unique_ptr<SnapshotWriter> Replica::on_message(MemberId from, std::string_view bytes) {
  const Instant now = now_.steady;
  pb::Envelope envelope;
  if (!parse(envelope, bytes) || !peers_.admit(from, envelope, now)) return nullptr;
  switch (envelope.body_case()) {
    case pb::Envelope::kRaft:
      driver_.receive(envelope.disk(), *envelope.mutable_raft(), now);
      break;
    case pb::Envelope::kStatus:
      peers_.on_status(from, envelope.status(), now);
      break;
    case pb::Envelope::kForward:
      // A removed member never sees its batches applied, and would send them to whoever leads, however much later.
      if (driver_.can_submit() && driver_.log().membership().find(envelope.disk()) != nullptr)
        driver_.submit(std::make_shared<const std::string>(std::move(*envelope.mutable_forward())), now);
      break;
    case pb::Envelope::kTouch:
      liveness_.on_touch(from, envelope.touch(), now);
      break;
    case pb::Envelope::kConfirm:
      liveness_.on_confirm(envelope.confirm(), now);
      break;
    case pb::Envelope::kChunk:
      return transfers_.on_chunk(from, envelope.chunk(), now);
    case pb::Envelope::kChunkAck:
      transfers_.on_ack(from, envelope.chunk_ack(), now);
      break;
    case pb::Envelope::kHandOver:
      steward_.hand_over(envelope.hand_over(), now);
      break;
    case pb::Envelope::kInquiry:
      if (take_inquiry_) take_inquiry_(from, envelope.inquiry());
      break;
    case pb::Envelope::BODY_NOT_SET:  // From a newer release.
      break;
  }
  return nullptr;
}

void Replica::on_link_down(MemberId peer) {
  peers_.on_link_down(peer);
  driver_.on_link_closed(peers_.all().at(peer).disk, now_.steady);
}

void Replica::tick() {
  const Instant now = now_.steady;
  driver_.tick(now);
  steward_.tick(now);
  peers_.tick(now);
  liveness_.tick(now);
  transfers_.tick(now);
  const std::pair leader(driver_.term(), peers_.leader());
  if (leader.second != 0 && std::exchange(logged_leader_, leader) != leader && !is_alone()) {
    log::info("member {} leads in term {}", leader.second, leader.first);
  }
}

Instant Replica::next_tick() const {
  return std::min({driver_.next_tick(), peers_.next_tick(), liveness_.next_tick(now_.steady)});
}

void Replica::compact(const Position& checkpoint, std::size_t checkpoint_bytes) {
  LogIndex keep_from = checkpoint.index + 1;
  for (const Membership::Holder& holder : driver_.log().membership().holders) {
    if (holder.disk == driver_.self()) continue;
    const auto peer = peers_.all().find(holder.member);
    const std::optional<LogIndex> snapshot = transfers_.sending_to(holder.member);
    // Its last entry stays too, since the next append names that entry's term.
    const LogIndex needed = snapshot.value_or(peer != peers_.all().end() ? peer->second.applied : 0);
    const LogIndex affordable =
        driver_.log().reach(checkpoint.index, checkpoint_bytes * (snapshot ? kept_for_transfer : kept_for_laggard));
    keep_from = std::min(keep_from, std::max(needed, affordable));
  }
  driver_.compact(checkpoint, keep_from, now_.steady);
}

void Replica::ask_to_hand_over(MemberId heir) {
  if (driver_.is_leader()) {
    steward_.hand_over(heir, now_.steady);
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
  if (const MemberId member = peers_.member_with(to); member != 0) transfers_.start(member, now_.steady);
}

}  // namespace rookery::replica
