#include "member/replica/snapshot_transfers.hpp"

#include <algorithm>
#include <utility>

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
/// A member may decline one snapshot after another, for example while it has the entries but cannot sync them. Each
/// attempt costs several chunks, so the time between attempts doubles from the first of these to the second.
constexpr Millis min_start_interval{200};
constexpr Millis max_start_interval{3'200};

}  // namespace

/// Reads a snapshot, and encodes it as chunks.
class SnapshotTransfers::Source {
 public:
  explicit Source(Environment& environment) : environment_(environment) {}

  /// The last chunk has no records.
  ReadChunk read() {
    if (!reader_) reader_ = environment_.read_snapshot();
    RecordSet records = reader_->read(chunk_bytes);
    ReadChunk chunk;
    Buffer bytes;
    for (const RecordSet::Record& record : records.records()) {
      if (record.table == Table::position) chunk.index = Position::decode(records.value(record)).index;
      // The history is not sent, so the receiver has no use for its index. That table is the last in a checkpoint.
      if (record.table == Table::history_index) continue;
      wire::write(bytes, wire::CheckpointRecord{record.table, record.id, records.value(record)});
    }
    chunk.records = std::make_shared<const std::string>(bytes.view());
    return chunk;
  }

 private:
  Environment& environment_;
  std::unique_ptr<SnapshotReader> reader_;
};

/// Decodes the chunks of a snapshot, and writes their records.
class SnapshotTransfers::Sink {
 public:
  /// `position` is stored in place of the record that the sender has for it.
  Sink(Environment& environment, std::string position) : environment_(environment), position_(std::move(position)) {}

  /// Returns false if this chunk or an earlier one is malformed.
  bool write(std::string_view records) {
    if (!writer_) writer_ = environment_.write_snapshot();
    for (wire::Reader reader(records); is_sound_ && !reader.rest().empty();) {
      const auto [table, id, value] = reader.read<wire::CheckpointRecord>();
      const Key key(table, id);
      // Check the order here. The store would treat an out-of-order record as a disk failure, and refuse all further
      // writes.
      is_sound_ =
          reader.ok() && key > last_key_ && table < Table::history_index && (table != Table::position || id == 0);
      if (is_sound_) writer_->write(table, id, table == Table::position ? position_ : value);
      last_key_ = key;
    }
    return is_sound_;
  }

  std::unique_ptr<SnapshotWriter> take_writer() { return std::move(writer_); }

 private:
  using Key = std::pair<Table, std::uint64_t>;

  Environment& environment_;
  std::string position_;
  std::unique_ptr<SnapshotWriter> writer_;
  Key last_key_;
  bool is_sound_ = true;
};

void SnapshotTransfers::tick(Instant now) {
  if (incoming_ && now - incoming_->last_chunk > catch_up_timeout) end_incoming();
  for (auto& [to, receiver] : receivers_) {
    if (!receiver.transfer) continue;
    Outgoing& transfer = *receiver.transfer;
    const bool is_finished = peers_.all().at(to).applied >= transfer.index;
    if (!driver_.is_leader() || now - transfer.last_ack > catch_up_timeout || is_finished) {
      end_outgoing(receiver);
    } else if (now >= transfer.next_probe && transfer.chunks_sent > 0) {
      transfer.next_probe = now + probe_interval;
      send_probe(to, transfer);
    }
  }
}

// Sending.

void SnapshotTransfers::start(MemberId to, Instant now) {
  Receiver& receiver = receivers_[to];
  const Instant::duration since_last_start = now - receiver.last_start;
  if (receiver.transfer || receiver.is_reading || since_last_start < receiver.start_interval) return;
  const bool is_repeated = since_last_start < 2 * max_start_interval;
  receiver.start_interval =
      std::clamp(is_repeated ? 2 * receiver.start_interval : Millis(0), min_start_interval, max_start_interval);
  receiver.last_start = now;

  // The stored checkpoint may be a later one by the time that it is opened. Its first chunk gives the true index.
  receiver.transfer = {.id = environment_.random_id(),
                       .source = std::make_shared<Source>(environment_),
                       .index = driver_.log().checkpoint().index,
                       .last_ack = now,
                       .next_probe = now + probe_interval};
  peers_.on_progress(to, now);
  read_next_chunk(to);
}

/// The member may have restarted, so its answers to earlier attempts no longer count.
void SnapshotTransfers::on_link_up(MemberId peer) {
  if (const auto found = receivers_.find(peer); found != receivers_.end()) found->second.start_interval = {};
}

void SnapshotTransfers::read_next_chunk(MemberId to) {
  Receiver& receiver = receivers_.at(to);
  if (!receiver.transfer || receiver.is_reading) return;
  const Outgoing& transfer = *receiver.transfer;
  if (!transfer.source || transfer.chunks_sent >= transfer.chunks_acknowledged + max_chunks_in_flight) return;

  receiver.is_reading = true;
  const auto chunk = std::make_shared<ReadChunk>();
  environment_.run_in_background(
      Resource::data_volume, [source = transfer.source, chunk] { *chunk = source->read(); },
      [this, to, &receiver, chunk] {
        // No transfer starts during a read, so if there is a transfer, the chunk belongs to it.
        receiver.is_reading = false;
        if (receiver.transfer) send_chunk(to, *receiver.transfer, std::move(*chunk));
        read_next_chunk(to);
      });
}

void SnapshotTransfers::send_chunk(MemberId to, Outgoing& transfer, ReadChunk chunk) {
  if (chunk.index) {
    transfer.index = *chunk.index;
    log::info("sending member {} the snapshot at index {}", to, transfer.index);
  }
  if (chunk.records->empty()) environment_.destroy_in_background(Resource::data_volume, std::move(transfer.source));
  pb::Envelope envelope;
  envelope.mutable_chunk()->set_transfer(transfer.id);
  envelope.mutable_chunk()->set_number(transfer.chunks_sent);
  peers_.send(to, envelope, std::move(chunk.records));
  ++transfer.chunks_sent;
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
  const auto found = receivers_.find(from);
  if (found == receivers_.end() || !found->second.transfer || found->second.transfer->id != ack.transfer()) return;
  if (ack.abandoned()) return end_outgoing(found->second);
  Outgoing& transfer = *found->second.transfer;
  if (ack.received() > transfer.chunks_acknowledged) {
    transfer.chunks_acknowledged = ack.received();
    peers_.on_progress(from, now);
  }
  transfer.last_ack = now;
  transfer.next_probe = now + probe_interval;
  read_next_chunk(from);
}

void SnapshotTransfers::end_outgoing(Receiver& receiver) {
  std::shared_ptr<Source>& source = receiver.transfer->source;
  if (source) environment_.destroy_in_background(Resource::data_volume, std::move(source));
  receiver.transfer.reset();
}

std::optional<LogIndex> SnapshotTransfers::sending_to(MemberId member) const {
  const auto found = receivers_.find(member);
  if (found == receivers_.end() || !found->second.transfer) return std::nullopt;
  return found->second.transfer->index;
}

// Receiving.

void SnapshotTransfers::on_chunk(MemberId from, pb::Chunk& chunk, Instant now) {
  // One sender stays within its window. The factor leaves room for the chunks of the transfer before this one.
  const bool has_room = chunk.is_probe() || chunks_being_stored_ < 2 * max_chunks_in_flight;
  if (chunk.number() == 0 && !chunk.is_probe() && from == peers_.leader() && has_room) begin_incoming(from, chunk);
  if (!is_receiving(chunk.transfer())) return acknowledge(from, chunk.transfer());

  incoming_->last_chunk = now;
  const bool is_next = chunk.number() == incoming_->chunks_received && (chunk.is_probe() || !incoming_->has_last_chunk);
  if (!is_next || !has_room || !is_needed(incoming_->position)) {
    end_incoming();
  } else if (!chunk.is_probe()) {
    return store_chunk(std::move(*chunk.mutable_records()));
  }
  acknowledge(from, chunk.transfer());
}

/// A snapshot starts with its position, which tells whether this member needs the rest.
void SnapshotTransfers::begin_incoming(MemberId from, const pb::Chunk& first) {
  end_incoming();
  wire::Reader reader(first.records());
  const auto record = reader.read<wire::CheckpointRecord>();
  if (!reader.ok() || record.table != Table::position) return;
  std::optional<Position> position = Position::decode_received(record.value);
  if (!position || !is_needed(*position)) return;
  position->replaces_log = true;
  incoming_ = {.from = from,
               .id = first.transfer(),
               .sink = std::make_shared<Sink>(environment_, position->encode()),
               .position = std::move(*position)};
}

/// The chunk is acknowledged only once it is stored, so the sender goes no faster than this member's disk.
void SnapshotTransfers::store_chunk(std::string records) {
  ++incoming_->chunks_received;
  incoming_->has_last_chunk = records.empty();
  ++chunks_being_stored_;
  const auto is_sound = std::make_shared<bool>(false);
  environment_.run_in_background(
      Resource::data_volume,
      [sink = incoming_->sink, records = std::move(records), is_sound] { *is_sound = sink->write(records); },
      [this, attempt = incoming_ended_, is_sound] {
        --chunks_being_stored_;
        if (attempt != incoming_ended_) return;
        const MemberId from = incoming_->from;
        const std::uint64_t transfer = incoming_->id;
        ++incoming_->chunks_stored;
        if (!*is_sound) end_incoming();
        acknowledge(from, transfer);
      });
}

void SnapshotTransfers::acknowledge(MemberId to, std::uint64_t transfer) {
  pb::Envelope envelope;
  pb::ChunkAck& ack = *envelope.mutable_chunk_ack();
  ack.set_transfer(transfer);
  if (is_receiving(transfer)) {
    ack.set_received(incoming_->chunks_stored);
  } else {
    ack.set_abandoned(true);
  }
  peers_.send(to, envelope);
}

std::unique_ptr<SnapshotWriter> SnapshotTransfers::take_received() {
  if (!incoming_ || !incoming_->has_last_chunk || incoming_->chunks_stored < incoming_->chunks_received) return nullptr;
  if (!is_needed(incoming_->position)) {
    end_incoming();
    return nullptr;
  }
  log::info("installing the snapshot at index {} from member {}", incoming_->position.index, incoming_->from);
  return std::exchange(incoming_, std::nullopt)->sink->take_writer();
}

void SnapshotTransfers::end_incoming() {
  if (!incoming_) return;
  environment_.destroy_in_background(Resource::data_volume, std::move(incoming_->sink));
  incoming_.reset();
  ++incoming_ended_;
}

/// Installing a snapshot discards the log. That must not happen once the log has reached the snapshot's last entry,
/// because this member may have acknowledged the entries after it.
bool SnapshotTransfers::is_needed(const Position& snapshot) const {
  return snapshot.index > driver_.committed() && !driver_.log().matches(snapshot.index, snapshot.term);
}

}  // namespace rookery::replica
