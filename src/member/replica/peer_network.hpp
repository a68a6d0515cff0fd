#pragma once

#include <cstddef>
#include <string>

#include "base/roster.hpp"
#include "base/time.hpp"

namespace rookery::replica {

/// The links to other members: at most one with each, carrying whole messages both ways. It never calls the member
/// from inside one of these.
class PeerNetwork {
 public:
  /// Whom to keep dialling, from now on. This member's own line, if it is there, says where to listen. Links that
  /// others dial are taken whether they are listed or not.
  virtual void set_peers(const Roster& peers) = 0;
  /// Why no link could be made with that member, such as that it needs a secret. Empty if one could.
  virtual std::string objection_to(const ServerLine& peer) = 0;
  /// Within this time of starting to listen, a member has a link with all who keep dialling it.
  virtual Millis discovery_time() = 0;

  /// Without a link the message is dropped.
  virtual void send(MemberId to, std::string message) = 0;
  /// The bytes that `send` has taken and the socket has not.
  virtual std::size_t backlog(MemberId to) = 0;

 protected:
  ~PeerNetwork() = default;
};

}  // namespace rookery::replica
