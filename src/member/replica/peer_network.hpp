#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "base/roster.hpp"
#include "base/time.hpp"

namespace rookery::replica {

/// Bytes that the log, the links and the disk share, without copying them.
using Payload = std::shared_ptr<const std::string>;

/// A link has two lanes. Each keeps its messages in order, and the urgent lane overtakes the bulk lane, even in the
/// middle of a large message.
enum class Lane : std::uint8_t { urgent, bulk };

/// A payload of at least this size travels as an attachment. A smaller one is cheaper to copy into the envelope.
inline constexpr std::size_t min_attachment_bytes = 16 * 1024;
/// A received attachment has this much spare capacity, so that the leader can append its time to a batch in place.
inline constexpr std::size_t attachment_spare_bytes = 32;

struct PeerMessage {
  std::string envelope;  ///< A serialized Envelope: see replica.proto.
  Lane lane = Lane::bulk;
  Payload attachment;  ///< May be null. Only the bulk lane of a link that has lanes can carry one.

  std::size_t bytes() const { return envelope.size() + (attachment ? attachment->size() : 0); }
};

/// The links to the other members. There is at most one link with each member, and it carries whole messages in both
/// directions. An implementation must not call back into the member from inside any of these functions.
class PeerNetwork {
 public:
  /// Sets the members to dial whenever there is no link with them. If `peers` has a line for this member, that line
  /// says where to listen. Incoming links are accepted from unlisted members too.
  virtual void set_peers(const Roster& peers) = 0;
  /// Returns the reason why no link with `peer` is allowed, for example that a shared secret is needed. Returns an
  /// empty string if a link is allowed.
  virtual std::string objection_to(const ServerLine& peer) = 0;
  /// Once this member has listened for this long, every running member that lists it has made a link with it.
  virtual Millis discovery_time() = 0;

  /// Drops the message if there is no link with that member.
  virtual void send(MemberId to, PeerMessage message) = 0;
  /// The number of bytes that were passed to `send` and are not yet written to the socket.
  virtual std::size_t backlog(MemberId to) = 0;
  /// False if there is no link with that member, or if the member runs release 0.2.0. Such a member takes no
  /// attachments, and an urgent message to it has to wait for the end of the message that is being sent.
  virtual bool has_lanes(MemberId to) = 0;

 protected:
  ~PeerNetwork() = default;
};

}  // namespace rookery::replica
