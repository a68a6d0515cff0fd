#pragma once

// Tries out the part of a start that does not depend on the data: keys, certificates, logins, addresses and ports.

#include <cstdint>

#include "server/config/config.hpp"

namespace rookery::server {

enum class BusyPorts : std::uint8_t { refuse, ignore };

/// Builds the same parts as a Server, and throws the same Failure. It changes no file, and takes no connection.
void rehearse_start(config::Config config, BusyPorts busy_ports);

}  // namespace rookery::server
