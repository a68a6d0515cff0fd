#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace rookery::cli {

/// Runs the command under `root` that `words` name, with their arguments. Returns its exit status, or throws Failure.
int run_command(const Command& root, const std::vector<std::string>& words);

}  // namespace rookery::cli
