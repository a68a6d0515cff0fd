#pragma once

#include <string>

#include "job.hpp"

namespace rookery::recipes {

/// Throws std::invalid_argument unless it is valid.
std::string checked_path(std::string path);

/// Sees every write that was acknowledged before, even if the connected server lags.
template <class Reply>
Co<Reply> read_latest(Job& job, op::Read<Reply> read) {
  const auto synced = co_await job.call(op::Sync(read.path));
  if (!synced) co_return {synced.error};
  auto reply = co_await job.call(read);
  co_return std::move(reply);
}

/// Makes missing ancestors too, as containers with the same ACL. `no_node` says that the chroot is missing.
Co<Created> create_with_parents(Job& job, op::Create create);

/// The same for a node that others may make too: it is no error if it is there, and a lost reply is no matter.
Co<Done> ensure_node(Job& job, op::Create create);

}  // namespace rookery::recipes
