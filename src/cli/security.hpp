#pragma once

// The options for TLS and logins, shared by all subcommands that connect to a server. Secrets come from files or the
// environment, and never from the command line, which other users can read.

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

  /// Reads the secrets and returns the client's options. Throws Failure.
  Options client_options() const;
};

/// Returns `own` followed by the options that fill in `security`.
std::vector<Option> with_security_options(std::vector<Option> own, Security& security);

}  // namespace rookery::cli
