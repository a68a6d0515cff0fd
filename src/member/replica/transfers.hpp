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

/// A member that catches up may be silent for this long, since it says nothing while it loads a snapshot.
inline constexpr Millis transfer_timeout{60'000};

/// Streams the stored checkpoint to members that the log no longer reaches, a few chunks at a time.
///
/// libraft takes no part in the install. The receiver replaces its checkpoint and starts anew from it, as it would
/// after a crash, and the leader's next probe finds it there.
class Transfers {
 public:
  Transfers(Environment& environment, const Driver& driver, Peers& peers)
      : environment_(environment), driver_(driver), peers_(peers) {}

  /// Does nothing if one is under way.
  void start(MemberId to, Instant now);
  void on_ack(MemberId from, const pb::ChunkAck& ack, Instant now);
  /// Returns the snapshot once it is whole and still needed.
  std::unique_ptr<SnapshotWriter> on_chunk(MemberId from, const pb::Chunk& chunk, Instant now);
  void tick(Instant now);

  /// The index of the snapshot on its way to that member, from which it will need the log.
  std::optional<LogIndex> sending_to(MemberId member) const;

 private:
  struct Outgoing {
    std::uint64_t id = 0;
    std::unique_ptr<SnapshotReader> reader;  ///< Null once the last chunk has left.
    LogIndex index = 0;
    std::uint64_t sent = 0;
    std::uint64_t acknowledged = 0;
    Instant last_answer;
    Instant last_probe;
  };
  struct Incoming {
    std::uint64_t id = 0;
    std::unique_ptr<SnapshotWriter> writer;
    Position position;
    std::uint64_t received = 0;
    Instant last_chunk;
  };

  void send_chunks(MemberId to, Outgoing& transfer);
  bool take(const pb::Chunk& chunk, Instant now);

  Environment& environment_;
  const Driver& driver_;
  Peers& peers_;
  std::map<MemberId, Outgoing> outgoing_;
  std::optional<Incoming> incoming_;
};

}  // namespace rookery::replica
