#include "cli/connect.hpp"

#include <fmt/core.h>

#include "base/address.hpp"
#include "base/check.hpp"
#include "cli/exit.hpp"
#include "net/hosts.hpp"
#include "server/admin_token.hpp"
#include "server/config/load.hpp"

namespace rookery::cli {
namespace {

constexpr const char* packaged_config = "/etc/rookery/zoo.cfg";

/// The jute.maxbuffer of the most recently connected client. In the shell, that is the shell's client.
std::size_t connected_request_limit = 0;

/// Whether to use the packaged server's zoo.cfg, as `sudo rookery sessions` expects. That is so if the options name no
/// server, ./data has no admin token, and the package's zoo.cfg exists.
bool means_packaged_server(const Access& access, Login login) {
  std::error_code unreadable;
  return login == Login::super_user && !access.server && !access.data_dir &&
         !exists(server::admin_token_file(config::Config().data_dir), unreadable) &&
         std::filesystem::exists(packaged_config, unreadable);
}

config::Config config_for(const Access& access, Login login) {
  if (!access.config && !means_packaged_server(access, login)) return {};
  return config::load(access.config.value_or(packaged_config), {}, [](const std::string& /*warning*/) {});
}

std::string address_of(const config::Config& config, bool is_secure) {
  const bool takes_secure_port = is_secure && config.secure_port;
  if (!takes_secure_port && !config.has_plain_port)
    throw Failure("this server has only a secureClientPort: give --trust-store and --key-store, or --tls");
  const std::string& host = takes_secure_port ? config.secure_address : config.client_address;
  return host_and_port(is_every_interface(host) ? "127.0.0.1" : host,
                       takes_secure_port ? *config.secure_port : config.client_port);
}

/// Returns the admin token if the command should log in with it, and nullopt if it logs in another way or not at all.
std::optional<Credentials> token_for(const Access& access, const Options& options, const config::Config& config,
                                     Login login) {
  if (access.data_dir && !access.digest_file) return Credentials{"token", server::read_admin_token(*access.data_dir)};
  if (!options.credentials.empty() || options.sasl) return std::nullopt;
  if (!access.config && !access.key_store.empty()) return std::nullopt;  // The certificate is the login.
  if (!access.config && login == Login::if_given) return std::nullopt;
  // A token is sent to another machine only if the user named it with --config or --data-dir.
  if (!access.config && access.server && !net::is_loopback(access.server->substr(0, access.server->rfind(':')))) {
    throw Failure(
        fmt::format("to log in at {}, give --digest-file, ROOKERY_DIGEST or that server's --data-dir", *access.server));
  }
  try {
    return Credentials{"token", server::read_admin_token(config.data_dir)};
  } catch (const Failure& failure) {
    throw Failure(
        fmt::format("{}. Name the server's files with --config or --data-dir, or log in with --digest-file. "
                    "For a packaged server, sudo is enough",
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
          {"--timeout", "S", &access.timeout_seconds, "How long to wait for each step", 0.1, 86'400},
      });
  return with_security_options(std::move(own), access);
}

std::size_t request_limit(const Access& access) {
  return shell_client() ? connected_request_limit : config_for(access, Login::if_given).settings.max_request_bytes;
}

std::optional<Client>& shell_client() {
  static std::optional<Client> client;
  return client;
}

Client connect(const Access& access, Login login) {
  if (shell_client()) return *shell_client();
  const config::Config config = config_for(access, login);
  Options options = access.client_options();
  options.request_timeout = access.timeout();
  connected_request_limit = config.settings.max_request_bytes;
  options.max_request_bytes = connected_request_limit;
  options.session_timeout = access.session_timeout;
  const std::string address = access.server ? *access.server : address_of(config, options.tls.has_value());
  const std::optional<Credentials> token = token_for(access, options, config, login);
  if (token) options.credentials = {*token};

  Client client(address, options);
  if (client.wait_until_connected(access.timeout())) return client;
  const Status status = client.status();
  if (status.state != State::closed) {
    throw CommandError(
        exit_status::unreachable,
        fmt::format(
            "no session at {}: {}. Is the server running? If so, its log says whether it is sick or has no quorum",
            address, status.problem.empty() ? "no answer within --timeout" : status.problem));
  }
  if (token && !options.sasl)
    throw CommandError(
        exit_status::not_allowed,
        fmt::format("{} refuses this admin.token: each member takes only that of its own dataDir", address));
  throw CommandError(exit_status::not_allowed, fmt::format("cannot log in at {}", status.problem));
}

}  // namespace rookery::cli
