#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "member/replica/peers.hpp"

namespace rookery::replica {

namespace pb {
class Chunk;
class ChunkAck;
}  // namespace pb

/// A member that is catching up may be silent for this long before the others give up on it. The time is long because
/// a member sends nothing while it loads a snapshot.
inline constexpr Millis catch_up_timeout{60'000};

/// Raft's InstallSnapshot: sends the stored checkpoint, a few chunks at a time, to each follower that needs entries
/// which the log no longer has, and receives such a snapshot from the leader.
///
/// libraft only says when a snapshot is needed, and takes no part in installing it. The receiver replaces its own
/// checkpoint and restarts from the new one, as it would after a crash. The leader learns of that from the reply to its
/// next AppendEntries.
///
/// Background jobs do all the reading and writing. Only a few are queued at any time, even if the volume hangs.
class SnapshotTransfers {
 public:
  SnapshotTransfers(Environment& environment, const Driver& driver, Peers& peers)
      : environment_(environment), driver_(driver), peers_(peers) {}

  /// Does nothing if a transfer to that member is already running, or if the last one began only a moment ago.
  void start(MemberId to, Instant now);
  void on_ack(MemberId from, const pb::ChunkAck& ack, Instant now);
  /// May move the records out of `chunk`.
  void on_chunk(MemberId from, pb::Chunk& chunk, Instant now);
  /// Returns the snapshot once its last chunk has been stored, if the snapshot is still needed.
  std::unique_ptr<SnapshotWriter> take_received();
  void on_link_up(MemberId peer);
  /// Ends the transfers that are finished or have timed out, and probes those that have stalled.
  void tick(Instant now);

  /// The index of the snapshot that is being sent to that member, if one is. The member will need the log from there.
  std::optional<LogIndex> sending_to(MemberId member) const;

 private:
  // These two belong to the background jobs of one transfer.
  class Source;
  class Sink;

  struct Outgoing {
    std::uint64_t id = 0;
    std::shared_ptr<Source> source;  ///< Null once the last chunk has been sent.
    LogIndex index = 0;
    std::uint64_t chunks_sent = 0;
    std::uint64_t chunks_acknowledged = 0;
    Instant last_ack;
    Instant next_probe;
  };
  struct Receiver {
    std::optional<Outgoing> transfer;
    bool is_reading = false;  ///< A job is reading a chunk, perhaps for a transfer that has ended.
    Instant last_start;
    Millis start_interval{};  ///< The least time from `last_start` to the next start.
  };
  struct Incoming {
    MemberId from = 0;
    std::uint64_t id = 0;
    std::shared_ptr<Sink> sink;
    Position position;
    std::uint64_t chunks_received = 0;
    std::uint64_t chunks_stored = 0;
    bool has_last_chunk = false;
    Instant last_chunk;
  };
  struct ReadChunk {
    Payload records;
    std::optional<LogIndex> index;  ///< The snapshot's index, which is in the first chunk.
  };

  void read_next_chunk(MemberId to);
  void send_chunk(MemberId to, Outgoing& transfer, ReadChunk chunk);
  void send_probe(MemberId to, const Outgoing& transfer);
  void end_outgoing(Receiver& receiver);

  void begin_incoming(MemberId from, const pb::Chunk& first);
  bool is_receiving(std::uint64_t transfer) const { return incoming_ && incoming_->id == transfer; }
  void store_chunk(std::string records);
  void acknowledge(MemberId to, std::uint64_t transfer);
  void end_incoming();
  bool is_needed(const Position& snapshot) const;

  Environment& environment_;
  const Driver& driver_;
  Peers& peers_;
  std::map<MemberId, Receiver> receivers_;
  std::optional<Incoming> incoming_;
  /// Counts the incoming transfers that have ended. An id is not enough: a repeated first chunk restarts the same id.
  std::uint64_t incoming_ended_ = 0;
  std::size_t chunks_being_stored_ = 0;  ///< Includes those of transfers that have ended.
};

}  // namespace rookery::replica
