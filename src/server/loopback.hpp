#pragma once

// For running several members on one machine.

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/roster.hpp"

namespace rookery::server {

/// Lines for members 1 to `count` on 127.0.0.1. Their ports are free now, and below the range that outgoing
/// connections take theirs from, so that they are still free after a restart. Throws Failure.
Roster loopback_roster(std::size_t count);

bool is_free_on_loopback(std::uint16_t port);

/// The members' client addresses, as a client takes them.
std::string connect_string(const Roster& roster);

/// The `Mode` in the answer to `srvr`, such as "leader". Empty if nobody serves on that port of 127.0.0.1.
std::string loopback_mode(std::uint16_t client_port);

}  // namespace rookery::server
