#pragma once

#include "server/server.hpp"

namespace rookery::cli {

/// Tells systemd, if it started this process, how the server is doing.
void tell_service_manager(server::Phase phase);

}  // namespace rookery::cli
