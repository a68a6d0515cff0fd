#pragma once

#include <cstdint>

#include "member/requests/proposals.hpp"

namespace rookery::member {

/// On the leader, goes through the container nodes and TTL nodes in rounds. It proposes to delete each container that
/// has become empty, and each TTL node whose time has run out.
class Reaper {
 public:
  Reaper(const Service& service, Proposals& proposals)
      : service_(service), proposals_(proposals), due_(service.now.steady + service.settings.reap_interval) {}

  /// Does a slice of a round, if one is due.
  void run();
  Instant due() const { return due_; }

 private:
  const Service& service_;
  Proposals& proposals_;
  Instant due_;                ///< This stays in the past while a round is under way.
  std::uint64_t last_id_ = 0;  ///< The id of the last node that this round has looked at.
};

}  // namespace rookery::member
