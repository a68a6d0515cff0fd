#include "member/replica/transfers.hpp"

#include "base/log.hpp"
#include "member/replica/replica.pb.h"
#include "wire/checkpoint.hpp"

namespace rookery::replica {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t chunk_bytes = 256 * limits::kib;
constexpr std::uint64_t chunks_in_flight = 8;
constexpr Millis probe_interval = 300ms;

}  // namespace

void Transfers::start(MemberId to, Instant now) {
  if (outgoing_.contains(to)) return;
  Outgoing& transfer = outgoing_[to];
  transfer = {
      .id = environment_.random_id(), .reader = environment_.read_snapshot(), .last_answer = now, .last_probe = now};
  peers_.on_progress(to, now);
  send_chunks(to, transfer);
  log::info("sending member {} the snapshot at index {}", to, transfer.index);
}

void Transfers::send_chunks(MemberId to, Outgoing& transfer) {
  while (transfer.reader && transfer.sent < transfer.acknowledged + chunks_in_flight) {
    RecordSet records = transfer.reader->read(chunk_bytes);
    Buffer bytes;
    for (const RecordSet::Record& record : records.records()) {
      if (record.table == Table::position) transfer.index = Position::decode(records.value(record)).index;
      // The history stays here, so its index would be of no use.
      if (record.table == Table::history_index) continue;
      wire::write(bytes, wire::CheckpointRecord{record.table, record.id, records.value(record)});
    }
    if (bytes.empty()) transfer.reader.reset();
    pb::Envelope envelope;
    pb::Chunk& chunk = *envelope.mutable_chunk();
    chunk.set_transfer(transfer.id);
    chunk.set_number(transfer.sent++);
    chunk.mutable_records()->assign(bytes.view());
    peers_.send(to, envelope);
  }
}

void Transfers::on_ack(MemberId from, const pb::ChunkAck& ack, Instant now) {
  const auto found = outgoing_.find(from);
  if (found == outgoing_.end() || found->second.id != ack.transfer()) return;
  if (ack.abandoned()) {
    outgoing_.erase(found);
    return;
  }
  Outgoing& transfer = found->second;
  if (ack.received() > transfer.acknowledged) peers_.on_progress(from, now);
  transfer.acknowledged = std::max(transfer.acknowledged, ack.received());
  transfer.last_answer = transfer.last_probe = now;
  send_chunks(from, transfer);
}

std::unique_ptr<SnapshotWriter> Transfers::on_chunk(MemberId from, const pb::Chunk& chunk, Instant now) {
  if (chunk.number() == 0 && !chunk.is_probe() && from == peers_.leader()) {
    incoming_.reset();
    incoming_ = {.id = chunk.transfer(), .writer = environment_.write_snapshot()};
  }
  pb::Envelope envelope;
  pb::ChunkAck& ack = *envelope.mutable_chunk_ack();
  ack.set_transfer(chunk.transfer());
  if (!incoming_ || incoming_->id != chunk.transfer()) {
    ack.set_abandoned(true);
  } else if (!take(chunk, now)) {
    ack.set_abandoned(true);
    incoming_.reset();
  } else if (chunk.records().empty() && !chunk.is_probe()) {
    log::info("installing the snapshot at index {} from member {}", incoming_->position.index, from);
    return std::move(std::exchange(incoming_, std::nullopt)->writer);
  } else {
    ack.set_received(incoming_->received);
  }
  peers_.send(from, envelope);
  return nullptr;
}

/// False if a chunk was lost, or the log has got there without the snapshot.
bool Transfers::take(const pb::Chunk& chunk, Instant now) {
  Incoming& transfer = *incoming_;
  if (chunk.number() != transfer.received) return false;
  if (!chunk.is_probe()) ++transfer.received;
  transfer.last_chunk = now;
  for (wire::Reader reader(chunk.records()); !reader.rest().empty();) {
    const auto [table, id, value] = reader.read<wire::CheckpointRecord>();
    if (!reader.ok()) return false;
    if (table != Table::position) {
      transfer.writer->write(table, id, value);
      continue;
    }
    transfer.position = Position::decode(value);
    transfer.position.replaces_log = true;
    transfer.writer->write(table, id, transfer.position.encode());
  }
  return transfer.position.index > driver_.committed() &&
         !driver_.log().holds(transfer.position.index, transfer.position.term);
}

void Transfers::tick(Instant now) {
  if (incoming_ && now - incoming_->last_chunk > transfer_timeout) incoming_.reset();
  std::erase_if(outgoing_, [&](const auto& entry) {
    const auto& [to, transfer] = entry;
    return !driver_.is_leader() || now - transfer.last_answer > transfer_timeout ||
           peers_.all().at(to).applied >= transfer.index;
  });
  for (auto& [to, transfer] : outgoing_) {
    if (now - transfer.last_probe < probe_interval) continue;
    transfer.last_probe = now;
    pb::Envelope envelope;
    pb::Chunk& probe = *envelope.mutable_chunk();
    probe.set_transfer(transfer.id);
    probe.set_number(transfer.sent);
    probe.set_is_probe(true);
    peers_.send(to, envelope);
  }
}

std::optional<LogIndex> Transfers::sending_to(MemberId member) const {
  const auto found = outgoing_.find(member);
  if (found == outgoing_.end()) return std::nullopt;
  return found->second.index;
}

}  // namespace rookery::replica
