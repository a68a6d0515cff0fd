#pragma once

// Encodes the requests of rookery/inspect.hpp, and decodes their replies.

#include "client/requests.hpp"
#include "rookery/inspect.hpp"
#include "wire/jute.hpp"

namespace rookery::client {

Request encode(const op::ListSessions& list, const Chroot& chroot);
Request encode(const op::ExpireSession& expire, const Chroot& chroot);
Request encode(const op::InspectLock& ask, const Chroot& chroot);
Request encode(const op::ListWatches& list, const Chroot& chroot);
Request encode(const op::ListHotPaths& list, const Chroot& chroot);

void decode(wire::Reader& body, const Chroot& chroot, SessionList& list);
void decode(wire::Reader& body, const Chroot& chroot, LockQueue& queue);
void decode(wire::Reader& body, const Chroot& chroot, WatchList& list);
void decode(wire::Reader& body, const Chroot& chroot, HotPaths& hot);

}  // namespace rookery::client
