#pragma once

// The queue of a lock. Each contender creates a sequential node in one directory, and waits for the nodes with lower
// numbers.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "job.hpp"
#include "rookery/recipes/lock.hpp"

namespace rookery::recipes {

struct Queue {
  std::string directory;
  std::string_view kind;  ///< The text before the sequence number in this contender's name.
  /// This contender waits for the earlier nodes whose names contain this text.
  std::string_view blocker_marker;
  std::string data;
  std::optional<Acl> acl;

  /// These two are set only for a semaphore, whose queue decides which contender may wait for the next lease.
  std::string lease_directory;
  std::size_t leases = 0;
};

/// Returns the ten-digit sequence number at the end of `name`. The numbers have one width, so they compare as text.
/// Returns an empty view if `name` has no such number or does not contain `blocker_marker`.
std::string_view number_of(std::string_view name, std::string_view blocker_marker);

/// Joins the queue, and waits until no earlier node blocks this contender.
Co<Lock> acquire_lock(Job& job, const Queue& queue);

/// Acquires the queue's lock, and holds it while waiting for a free lease. So a release wakes only the first waiter.
Co<Lock> acquire_lease(Job& job, const Queue& queue);

}  // namespace rookery::recipes
