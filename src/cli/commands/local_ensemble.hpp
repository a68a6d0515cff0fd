#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "server/config/config.hpp"

namespace rookery::cli {

/// Runs `size` members on 127.0.0.1 until SIGTERM or SIGINT. Each member is a `rookery serve` process with `flags`, and
/// has its data in the folder 1, 2, ... under the config's dataDir. The first run assigns consecutive client ports,
/// starting at the config's, and writes a zoo.cfg for each member. Later runs reuse those files. Throws Failure.
void run_local_ensemble(std::size_t size, const config::Config& config, const std::vector<std::string>& flags);

}  // namespace rookery::cli
