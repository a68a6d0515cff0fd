#include "member/replica/snapshot_transfers.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "base/log.hpp"
#include "member/replica/replica.pb.h"
#include "wire/checkpoint.hpp"

namespace rookery::replica {
namespace {

constexpr std::size_t chunk_bytes = 256 * limits::kib;
constexpr std::uint64_t max_chunks_in_flight = 8;
/// After this long without an acknowledgement, the sender asks whether the receiver still has every chunk.
constexpr Millis probe_interval{300};

}  // namespace

void SnapshotTransfers::tick(Instant now) {
  if (incoming_ && now - incoming_->last_chunk > catch_up_timeout) incoming_.reset();
  std::erase_if(outgoing_, [&](const auto& entry) {
    const auto& [to, transfer] = entry;
    const bool is_finished = peers_.all().at(to).applied >= transfer.index;
    return !driver_.is_leader() || now - transfer.last_ack > catch_up_timeout || is_finished;
  });
  for (auto& [to, transfer] : outgoing_) {
    if (now < transfer.next_probe) continue;
    transfer.next_probe = now + probe_interval;
    send_probe(to, transfer);
  }
}

// Sending.

void SnapshotTransfers::start(MemberId to, Instant now) {
  if (outgoing_.contains(to)) return;
  Outgoing& transfer = outgoing_[to];
  transfer = {.id = environment_.random_id(),
              .reader = environment_.read_snapshot(),
              .last_ack = now,
              .next_probe = now + probe_interval};
  peers_.on_progress(to, now);
  send_chunks(to, transfer);  // This also sets `transfer.index`, because a checkpoint's first record is its position.
  log::info("sending member {} the snapshot at index {}", to, transfer.index);
}

void SnapshotTransfers::send_chunks(MemberId to, Outgoing& transfer) {
  while (transfer.reader && transfer.chunks_sent < transfer.chunks_acknowledged + max_chunks_in_flight) {
    RecordSet records = transfer.reader->read(chunk_bytes);
    Buffer bytes;
    for (const RecordSet::Record& record : records.records()) {
      if (record.table == Table::position) transfer.index = Position::decode(records.value(record)).index;
      // The history is not sent, so the receiver has no use for its index. That table is the last in a checkpoint.
      if (record.table == Table::history_index) continue;
      wire::write(bytes, wire::CheckpointRecord{record.table, record.id, records.value(record)});
    }
    if (bytes.empty()) transfer.reader.reset();  // An empty chunk ends the snapshot.
    pb::Envelope envelope;
    pb::Chunk& chunk = *envelope.mutable_chunk();
    chunk.set_transfer(transfer.id);
    chunk.set_number(transfer.chunks_sent);
    chunk.mutable_records()->assign(bytes.view());
    peers_.send(to, envelope);
    ++transfer.chunks_sent;
  }
}

/// Chunks are never sent again. If one was lost with its link, the receiver answers the probe by abandoning the
/// transfer, and libraft soon asks for a new one.
void SnapshotTransfers::send_probe(MemberId to, const Outgoing& transfer) {
  pb::Envelope envelope;
  pb::Chunk& probe = *envelope.mutable_chunk();
  probe.set_transfer(transfer.id);
  probe.set_number(transfer.chunks_sent);
  probe.set_is_probe(true);
  peers_.send(to, envelope);
}

void SnapshotTransfers::on_ack(MemberId from, const pb::ChunkAck& ack, Instant now) {
  const auto found = outgoing_.find(from);
  if (found == outgoing_.end() || found->second.id != ack.transfer()) return;
  if (ack.abandoned()) {
    outgoing_.erase(found);
    return;
  }
  Outgoing& transfer = found->second;
  if (ack.received() > transfer.chunks_acknowledged) {
    transfer.chunks_acknowledged = ack.received();
    peers_.on_progress(from, now);
  }
  transfer.last_ack = now;
  transfer.next_probe = now + probe_interval;
  send_chunks(from, transfer);
}

std::optional<LogIndex> SnapshotTransfers::sending_to(MemberId member) const {
  const auto found = outgoing_.find(member);
  if (found == outgoing_.end()) return std::nullopt;
  return found->second.index;
}

// Receiving.

std::unique_ptr<SnapshotWriter> SnapshotTransfers::on_chunk(MemberId from, const pb::Chunk& chunk, Instant now) {
  if (chunk.number() == 0 && !chunk.is_probe() && from == peers_.leader()) {
    incoming_.reset();  // An unfinished snapshot is discarded before the store starts to write the next one.
    incoming_ = {.id = chunk.transfer(), .writer = environment_.write_snapshot()};
  }
  const auto is_receiving = [&] { return incoming_ && incoming_->id == chunk.transfer(); };
  if (is_receiving()) {
    const bool is_stored = store_chunk(*incoming_, chunk, now);
    if (!is_stored || !is_needed(incoming_->position)) {
      incoming_.reset();
    } else if (chunk.records().empty() && !chunk.is_probe()) {
      log::info("installing the snapshot at index {} from member {}", incoming_->position.index, from);
      std::unique_ptr<SnapshotWriter> snapshot = std::move(incoming_->writer);
      incoming_.reset();
      return snapshot;
    }
  }

  pb::Envelope envelope;
  pb::ChunkAck& ack = *envelope.mutable_chunk_ack();
  ack.set_transfer(chunk.transfer());
  if (is_receiving()) {
    ack.set_received(incoming_->chunks_received);
  } else {
    ack.set_abandoned(true);
  }
  peers_.send(from, envelope);
  return nullptr;
}

/// Returns false if the chunk is malformed, or is not the next one.
bool SnapshotTransfers::store_chunk(Incoming& transfer, const pb::Chunk& chunk, Instant now) {
  if (chunk.number() != transfer.chunks_received) return false;
  if (!chunk.is_probe()) ++transfer.chunks_received;
  transfer.last_chunk = now;
  for (wire::Reader reader(chunk.records()); !reader.rest().empty();) {
    const auto [table, id, value] = reader.read<wire::CheckpointRecord>();
    if (!reader.ok()) return false;
    if (table == Table::position) {
      transfer.position = Position::decode(value);
      transfer.position.replaces_log = true;
      transfer.writer->write(table, id, transfer.position.encode());
    } else {
      transfer.writer->write(table, id, value);
    }
  }
  return true;
}

/// Installing a snapshot discards the log. That must not happen once the log has reached the snapshot's last entry,
/// because this member may have acknowledged the entries after it.
bool SnapshotTransfers::is_needed(const Position& snapshot) const {
  return snapshot.index > driver_.committed() && !driver_.log().matches(snapshot.index, snapshot.term);
}

}  // namespace rookery::replica
