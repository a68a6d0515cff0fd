#pragma once

// How any subcommand encrypts its connections and logs in. A secret comes from a file or the environment, and never
// from the command line, which other users can read.

#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "rookery/options.hpp"

namespace rookery::cli {

struct Security {
  std::optional<std::string> digest_file;
  std::optional<std::string> sasl_file;
  std::optional<std::string> kerberos;
  bool tls = false;
  std::string trust_store;
  std::string key_store;
  std::string server_name;

  /// For a client. Throws Failure.
  Options client_options() const;
};

/// `own`, and then the options that fill `security`.
std::vector<Option> with_security_options(std::vector<Option> own, Security& security);

}  // namespace rookery::cli
