#pragma once

#include <cstddef>
#include <string>

#include "base/roster.hpp"
#include "base/time.hpp"

namespace rookery::replica {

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
  virtual void send(MemberId to, std::string message) = 0;
  /// The number of bytes that were passed to `send` and are not yet written to the socket.
  virtual std::size_t backlog(MemberId to) = 0;

 protected:
  ~PeerNetwork() = default;
};

}  // namespace rookery::replica
