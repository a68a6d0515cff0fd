#pragma once

// Who is turned away whatever the ACLs say. The `require` functions throw Refusal.

#include <string>
#include <vector>

#include "server/http/request.hpp"
#include "server/http/site.hpp"

namespace rookery::http {

std::vector<std::string> own_host_names(const config::Config& config);

/// A browser lets any page send requests here, with the address and the certificate of its user.
void require_own_origin(const Site& site, const Peer& peer, const Request& request);

/// Whether the request may come from another machine: its connection is not on loopback, or a proxy has passed it on.
bool is_remote(const Peer& peer, const Request& request);

/// Where clients must use TLS, or show a certificate, HTTP is no way around that.
void require_clients_security(const config::Config& config, const Peer& peer);

}  // namespace rookery::http
