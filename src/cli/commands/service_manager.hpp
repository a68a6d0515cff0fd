#pragma once

#include "server/server.hpp"

namespace rookery::cli {

/// Reports the server's phase to systemd, if systemd started this process.
void tell_service_manager(server::Phase phase);

}  // namespace rookery::cli
