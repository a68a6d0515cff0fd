#include "cli/connect.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "base/address.hpp"
#include "base/check.hpp"
#include "base/file.hpp"
#include "config/load.hpp"
#include "server/admin_token.hpp"
#include "server/hosts.hpp"

namespace rookery::cli {
namespace {

std::string address_of(const server::Config& config) {
  const std::string& host = config.client_address;
  return server::host_and_port(is_every_interface(host) ? "127.0.0.1" : host, config.client_port);
}

std::optional<Credentials> credentials_of(const Access& access, const server::Config& config, Login login) {
  if (access.digest_file) return Credentials{"digest", read_secret(*access.digest_file)};
  if (access.data_dir) return Credentials{"token", server::read_admin_token(*access.data_dir)};
  if (const char* digest = secure_getenv("ROOKERY_DIGEST")) return Credentials{"digest", digest};
  if (!access.config && login == Login::if_given) return std::nullopt;
  // A token that nobody has named does not leave this machine.
  if (!access.config && access.server && !server::is_loopback(access.server->substr(0, access.server->rfind(':')))) {
    throw Failure(
        fmt::format("to log in at {}, give --digest-file, ROOKERY_DIGEST or that server's --data-dir", *access.server));
  }
  try {
    return Credentials{"token", server::read_admin_token(config.data_dir)};
  } catch (const Failure& failure) {
    throw Failure(fmt::format("{}. Name the server's files with --config or --data-dir, or log in with --digest-file",
                              failure.what()));
  }
}

}  // namespace

std::vector<Option> with_access_options(std::vector<Option> own, Access& access) {
  own.insert(
      own.end(),
      {
          {"-s,--server", "HOST:PORT", &access.server, "By default that of --config, or 127.0.0.1:2181"},
          {"-c,--config", "ZOO_CFG", &access.config, "A local server's zoo.cfg, for its address and its admin.token"},
          {"-d,--data-dir", "DIR", &access.data_dir, "Log in with the admin.token in this dataDir"},
          {"--digest-file", "FILE", &access.digest_file,
           "Log in with the USER:PASSWORD in this file; ROOKERY_DIGEST may hold it instead"},
          {"--timeout", "S", &access.timeout_seconds, "How long to wait for each step", 0.1, 86'400},
      });
  return own;
}

Client connect(const Access& access, Login login) {
  const server::Config config =
      access.config ? config::load(*access.config, {}, [](const std::string& /*warning*/) {}) : server::Config();
  const std::string address = access.server.value_or(address_of(config));
  const std::optional<Credentials> credentials = credentials_of(access, config, login);

  Client client(address, {.request_timeout = access.timeout()});
  if (!client.wait_until_connected(access.timeout())) {
    throw Failure(fmt::format("no session at {}: {}. Is the server running, and does it have its quorum?", address,
                              client.status().problem));
  }
  if (!credentials) return client;
  const Error error = client.add_auth(credentials->scheme, credentials->secret).error;
  if (error == Error::auth_failed && credentials->scheme == "token")
    throw Failure(fmt::format("{} refuses this admin.token: each member takes only that of its own dataDir", address));
  if (error != Error::ok) throw Failure(fmt::format("cannot log in at {}: {}", address, name_of(error)));
  return client;
}

}  // namespace rookery::cli
