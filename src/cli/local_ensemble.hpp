#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "server/config/config.hpp"

namespace rookery::cli {

/// Runs `size` members on 127.0.0.1 until SIGTERM or SIGINT, each as a `rookery serve` with `flags`, in the folders
/// 1, 2... of the config's dataDir. The first run gives them client ports from the config's on, and writes each a
/// zoo.cfg, which later runs keep. Throws Failure.
void run_local_ensemble(std::size_t size, const config::Config& config, const std::vector<std::string>& flags);

}  // namespace rookery::cli
