#pragma once

#include <map>
#include <memory>
#include <optional>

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
class SnapshotTransfers {
 public:
  SnapshotTransfers(Environment& environment, const Driver& driver, Peers& peers)
      : environment_(environment), driver_(driver), peers_(peers) {}

  /// Does nothing if a transfer to that member is already running.
  void start(MemberId to, Instant now);
  void on_ack(MemberId from, const pb::ChunkAck& ack, Instant now);
  /// Returns the snapshot once its last chunk has arrived, if the snapshot is still needed.
  std::unique_ptr<SnapshotWriter> on_chunk(MemberId from, const pb::Chunk& chunk, Instant now);
  /// Ends the transfers that are finished or have timed out, and probes those that have stalled.
  void tick(Instant now);

  /// The index of the snapshot that is being sent to that member, if one is. The member will need the log from there.
  std::optional<LogIndex> sending_to(MemberId member) const;

 private:
  struct Outgoing {
    std::uint64_t id = 0;
    std::unique_ptr<SnapshotReader> reader;  ///< Null once the last chunk has been sent.
    LogIndex index = 0;
    std::uint64_t chunks_sent = 0;
    std::uint64_t chunks_acknowledged = 0;
    Instant last_ack;
    Instant next_probe;
  };
  struct Incoming {
    std::uint64_t id = 0;
    std::unique_ptr<SnapshotWriter> writer;
    Position position;
    std::uint64_t chunks_received = 0;
    Instant last_chunk;
  };

  void send_chunks(MemberId to, Outgoing& transfer);
  void send_probe(MemberId to, const Outgoing& transfer);
  static bool store_chunk(Incoming& transfer, const pb::Chunk& chunk, Instant now);
  bool is_needed(const Position& snapshot) const;

  Environment& environment_;
  const Driver& driver_;
  Peers& peers_;
  std::map<MemberId, Outgoing> outgoing_;
  std::optional<Incoming> incoming_;
};

}  // namespace rookery::replica
