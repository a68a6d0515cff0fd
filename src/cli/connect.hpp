#pragma once

// How a subcommand reaches a running server, and logs in there.

#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "cli/security.hpp"
#include "rookery/client.hpp"

namespace rookery::cli {

struct Access : Security {
  std::optional<std::string> server;
  std::optional<std::string> config;
  std::optional<std::string> data_dir;
  double timeout_seconds = 10;
  Millis session_timeout = Options().session_timeout;

  Millis timeout() const { return Millis(static_cast<Millis::rep>(timeout_seconds * 1'000)); }
};

/// `own`, and then the options that fill `access`.
std::vector<Option> with_access_options(std::vector<Option> own, Access& access);

enum class Login {
  if_given,    ///< Only with credentials that the options or the environment name.
  super_user,  ///< Failing those, with the token in ./data, or else that of the packaged server.
};

/// A client that is connected and logged in. Throws Failure, which says what to try.
Client connect(const Access& access, Login login);

/// The server's jute.maxbuffer if --config tells it, and else the default.
std::size_t request_limit(const Access& access);

/// While there is one, `connect` gives this client, whatever its arguments: a shell's commands share its session.
std::optional<Client>& shell_client();

}  // namespace rookery::cli
