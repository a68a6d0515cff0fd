#include "server/http/guards.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "server/http/response.hpp"

namespace rookery::http {
namespace {

/// Protects against DNS rebinding. Whoever controls a host name can point it at this server, and a browser then treats
/// their page as having our origin. So only known names are accepted. An IP address cannot be rebound, and is always
/// accepted.
bool is_own_host(const Site& site, std::string_view authority) {
  const bool is_ipv6 = authority.starts_with('[');
  const std::string host(is_ipv6 ? authority.substr(1, authority.find(']') - 1)
                                 : authority.substr(0, authority.find(':')));
  if (in6_addr address{}; inet_pton(is_ipv6 ? AF_INET6 : AF_INET, host.c_str(), &address) == 1) return true;
  return std::ranges::any_of(site.host_names,
                             [&](const std::string& name) { return name == "*" || equal_ignoring_case(name, host); });
}

/// An https origin is accepted on a plain connection too, because a proxy in front may have terminated TLS.
bool is_own_origin(std::string_view origin, std::string_view host, const Peer& peer) {
  return equal_ignoring_case(origin, fmt::format("https://{}", host)) ||
         (!peer.is_encrypted && equal_ignoring_case(origin, fmt::format("http://{}", host)));
}

bool is_link_to_page(const Request& request) {
  return request.method == "GET" && request.path == "/" && request.header("Sec-Fetch-Dest") == "document";
}

}  // namespace

std::vector<std::string> own_host_names(const config::Config& config) {
  std::array<char, HOST_NAME_MAX + 1> machine{};
  gethostname(machine.data(), machine.size() - 1);
  std::vector<std::string> names = config.http.allowed_hosts;
  names.insert(names.end(),
               {"localhost", machine.data(), config.http.address, config.client_address, config.secure_address});
  if (const ServerLine* line = find_line(config.settings.servers, config.settings.member)) names.push_back(line->host);
  std::erase(names, "");
  return names;
}

void require_own_origin(const Site& site, const Peer& peer, const Request& request) {
  const std::string_view host = request.header("Host");  // Browsers always send this header.
  if (!host.empty() && !is_own_host(site, host))
    throw forbidden(fmt::format("this server is not known as {}: add the name to admin.allowedHosts", host));

  const std::string_view origin = request.header("Origin");
  const std::string_view sender = request.header("Sec-Fetch-Site");
  const bool is_foreign = !sender.empty() && sender != "same-origin" && sender != "none";
  if ((!origin.empty() && !is_own_origin(origin, host, peer)) || (is_foreign && !is_link_to_page(request)))
    throw forbidden("a page from another origin may not use this server");
}

bool is_remote(const Peer& peer, const Request& request) {
  // A client can add one of these headers, but cannot remove one that a proxy adds. So any such header marks the
  // request as remote, and its value is not trusted.
  constexpr std::array<std::string_view, 6> proxy_headers{
      "Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP"};
  const auto is_from_proxy = [&](const auto& header) {
    return std::ranges::any_of(proxy_headers,
                               [&](std::string_view name) { return equal_ignoring_case(name, header.first); });
  };
  return !peer.is_on_loopback || std::ranges::any_of(request.headers, is_from_proxy);
}

void require_clients_security(const config::Config& config, const Peer& peer) {
  if (config.has_plain_port) return;
  if (!peer.is_encrypted)
    throw forbidden("this server's clients must use TLS: set admin.forceHttps, or show the admin token");
  if (config.client_tls.client_auth == security::ClientAuth::need && peer.certified_subject.empty())
    throw forbidden("this server's clients must show a certificate, or else the admin token");
}

}  // namespace rookery::http
