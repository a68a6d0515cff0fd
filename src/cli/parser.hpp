#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace rookery::cli {

/// Parses `words`, and runs the subcommand of `root` that they name. Returns its exit status, or throws Failure.
int run_command(const Command& root, const std::vector<std::string>& words);

}  // namespace rookery::cli
