#pragma once

// Completion of command lines, for bash, zsh and fish, and for `rookery shell`.

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace rookery::cli {

struct Candidate {
  std::string word;  ///< The whole word, unquoted. A word that ends in a slash can be completed further.
  std::string help;
};

struct Completions {
  std::vector<Candidate> candidates;
  bool takes_file = false;  ///< Whether a file name is expected. The caller completes those itself.
};

/// Returns the completions of the last of `words`, which may be an empty string. Node paths are looked up on the server
/// that the other words name.
Completions complete(const Command& root, const std::vector<std::string>& words);

}  // namespace rookery::cli
