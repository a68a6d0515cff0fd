#pragma once

// The line that contenders stand in: sequential nodes in one directory, in the order of their numbers.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "job.hpp"
#include "rookery/recipes/lock.hpp"

namespace rookery::recipes {

struct Queue {
  std::string directory;
  std::string_view kind;            ///< What our node's name has before its number.
  std::string_view blocker_marker;  ///< We wait for the earlier nodes whose names contain this.
  std::string data;
  std::optional<Acl> acl;

  /// Of a semaphore, whose queue only decides who takes the next lease.
  std::string lease_directory;
  std::size_t leases = 0;
};

/// The ten digits, which order as text, that end the name of a rival. Empty for any other name.
std::string_view number_of(std::string_view name, std::string_view blocker_marker);

/// Joins the queue, and waits until no rival is ahead.
Co<Lock> acquire_lock(Job& job, const Queue& queue);

/// Takes its turn to wait for a free lease, so that a release wakes only the first in line.
Co<Lock> acquire_lease(Job& job, const Queue& queue);

}  // namespace rookery::recipes
