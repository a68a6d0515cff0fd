#pragma once

// Reads the ensemble's members from the server.N lines, and this server's own id from the file myid.

#include "server/config/keys.hpp"

namespace rookery::config {

[[noreturn]] void reject_repeated_id(const Property& line, const Property& earlier);

/// Sets this server's id, the list of servers, and the client address if its own line has one. Throws Failure.
void finish_membership(Draft& draft);

}  // namespace rookery::config
