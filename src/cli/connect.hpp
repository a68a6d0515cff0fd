#pragma once

// Connects a subcommand to a running server, and logs in.

#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "cli/security.hpp"
#include "rookery/client.hpp"

namespace rookery::cli {

/// The command-line options that say which server to connect to, and how.
struct Access : Security {
  std::optional<std::string> server;
  std::optional<std::string> config;
  std::optional<std::string> data_dir;
  double timeout_seconds = 10;
  Millis session_timeout = Options().session_timeout;

  Millis timeout() const { return Millis(static_cast<Millis::rep>(timeout_seconds * 1'000)); }
};

/// Returns `own` followed by the options that fill in `access`.
std::vector<Option> with_access_options(std::vector<Option> own, Access& access);

enum class Login {
  if_given,    ///< Log in only if the options or the environment give credentials.
  super_user,  ///< If no credentials are given, use the admin token in ./data, or else the packaged server's token.
};

/// Returns a client that is connected and logged in. Throws a Failure that suggests what to try.
Client connect(const Access& access, Login login);

/// Returns the server's jute.maxbuffer if --config gives it, and the default otherwise.
std::size_t request_limit(const Access& access);

/// The client of `rookery shell`. While it is set, `connect` ignores its arguments and returns this client, so that all
/// commands in the shell share one session.
std::optional<Client>& shell_client();

}  // namespace rookery::cli
