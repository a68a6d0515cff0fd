#include "server/config/http.hpp"

#include <algorithm>

#include "server/config/security.hpp"
#include "server/config/values.hpp"

namespace rookery::config {
namespace {

constexpr std::uint16_t default_port = 8080;

/// Chooses the key store and trust store for HTTPS. `asking` is the property that turned HTTPS on. ZooKeeper always
/// uses the members' stores (ssl.quorum.*). Rookery prefers the clients' stores (ssl.*), because a client's certificate
/// can then serve as its login.
void finish_https(const Property& asking, Draft& draft) {
  using enum security::ClientAuth;
  Config& config = draft.config;
  const bool is_clients = !config.client_tls.key_store.location.empty();
  security::TlsSettings tls = is_clients ? config.client_tls : config.peer_tls;
  if (tls.key_store.location.empty()) {
    constexpr std::string_view lack = "HTTPS needs ssl.keyStore.location, or else ssl.quorum.keyStore.location";
    if (draft.forces_https || draft.needs_http_certificates) reject(asking, lack);
    return draft.warn(message_about(asking, lack));
  }
  const bool has_trust = !tls.trust_store.location.empty();
  if (draft.needs_http_certificates) {
    if (!has_trust) reject(*draft.needs_http_certificates, "this needs a trust store beside the key store");
    tls.client_auth = need;
  } else {
    tls.client_auth = is_clients && has_trust && tls.client_auth != none ? want : none;
  }
  config.http.requires_tls = draft.forces_https.has_value();
  config.http.has_client_identities = is_clients && tls.client_auth != none;
  if (config.http.has_client_identities) allow_scheme("x509", draft);
  config.http.tls = std::move(tls);
}

}  // namespace

void set_http_port(const Property& property, Draft& draft) {
  draft.config.http.port = static_cast<std::uint16_t>(as_number(property, 0, 65'535));
  draft.config.http.is_port_chosen = true;
}

void set_command_path(const Property& property, Draft& draft) {
  std::string path = property.value;
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  if (!path.starts_with('/') || path == "/" || path.starts_with("/v1") || path == "/page")
    return draft.warn(
        message_about(property, "expected a path that HTTP has no other use for; the commands stay at /commands"));
  draft.config.http.command_path = std::move(path);
}

void set_idle_time(const Property& property, Draft& draft) {
  // In ZooKeeper, 0 or less means no limit. Rookery keeps its default then, because idle connections could otherwise
  // use up the connection limits.
  const std::int64_t time = as_number(property, std::numeric_limits<std::int32_t>::min());
  if (time > 0) draft.config.http.idle_time = Millis(time);
}

void set_allowed_hosts(const Property& property, Draft& draft) {
  for (const std::string_view name : split(property.value, ',')) {
    if (name.find_first_of(" :/") != std::string_view::npos || (name != "*" && std::ranges::count(name, '*') > 0))
      reject(property, "expected host names without ports, with commas between, or * for all");
    draft.config.http.allowed_hosts.emplace_back(name);
  }
}

void set_remote_node_access(const Property& property, Draft& draft) {
  draft.config.http.allows_remote_node_access = as_switch(property);
}

void finish_http(Draft& draft) {
  Config& config = draft.config;
  if (!draft.serves_http) return config.http.port.reset();
  // Someone who asks for a free client port is probably running several servers, so HTTP picks a free port too.
  const bool is_by_chance = config.has_plain_port ? config.client_port == 0 : config.secure_port == 0;
  if (!config.http.port) config.http.port = is_by_chance ? std::uint16_t{0} : default_port;

  if (const std::optional<Property>& asking = draft.forces_https ? draft.forces_https : draft.offers_https) {
    finish_https(*asking, draft);
  } else if (draft.needs_http_certificates) {
    reject(*draft.needs_http_certificates, "only HTTPS has certificates: set admin.forceHttps=true");
  }
}

}  // namespace rookery::config
