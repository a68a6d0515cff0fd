#pragma once

#include <cstdint>

#include "member/requests/pipeline.hpp"

namespace rookery::member {

/// The leader's rounds over containers and nodes with a time to live. It proposes deleting those that are spent.
class Reaper {
 public:
  Reaper(const Service& service, Pipeline& pipeline)
      : service_(service), pipeline_(pipeline), due_(service.now.steady + service.settings.reap_interval) {}

  /// Does a slice of a round, if one is due.
  void run();
  Instant due() const { return due_; }

 private:
  const Service& service_;
  Pipeline& pipeline_;
  Instant due_;                ///< Stays in the past for the length of a round.
  std::uint64_t last_id_ = 0;  ///< Of the last node looked at in this round.
};

}  // namespace rookery::member
