#pragma once

// What can come next on a command line, for the system's shells and for our own.

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace rookery::cli {

struct Candidate {
  std::string word;  ///< Whole and unquoted. One that ends in a slash is not finished.
  std::string help;
};

struct Completions {
  std::vector<Candidate> candidates;
  bool takes_file = false;  ///< The caller knows better how to complete those.
};

/// For the last of `words`, which may be empty. Node paths come from the server that the other words name.
Completions complete(const Command& root, const std::vector<std::string>& words);

}  // namespace rookery::cli
