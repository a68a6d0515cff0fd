#pragma once

// Helpers for running several members on one machine.

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/roster.hpp"

namespace rookery::server {

/// Returns server lines for members 1 to `count` on 127.0.0.1, with ports that are free now. The ports are below the
/// ephemeral range, so no outgoing connection takes one while a member restarts. Throws Failure.
Roster loopback_roster(std::size_t count);

bool is_free_on_loopback(std::uint16_t port);

/// Returns the members' client addresses as a connect string.
std::string connect_string(const Roster& roster);

/// Sends `srvr` to this port on 127.0.0.1 and returns the `Mode` in the answer, such as "leader". Returns an empty
/// string if no server is serving there.
std::string loopback_mode(std::uint16_t client_port);

}  // namespace rookery::server
