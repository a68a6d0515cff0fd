#pragma once

#include <string>

#include "job.hpp"

namespace rookery::recipes {

/// Returns `path`, or throws std::invalid_argument if it is not a valid path.
std::string checked_path(std::string path);

/// Syncs and then reads. The read sees every write that was acknowledged before, even if the connected server lags.
template <class Reply>
Co<Reply> read_latest(Job& job, op::Read<Reply> read) {
  const auto synced = co_await job.call(op::Sync(read.path));
  if (!synced) co_return {synced.error};
  auto reply = co_await job.call(read);
  co_return std::move(reply);
}

/// Creates a node, and its missing ancestors as containers with the same ACL. Returns `no_node` if the chroot is
/// missing.
Co<Created> create_with_parents(Job& job, op::Create create);

/// Like `create_with_parents`, but succeeds if the node already exists. It can therefore retry after a lost reply.
Co<Done> ensure_node(Job& job, op::Create create);

}  // namespace rookery::recipes
