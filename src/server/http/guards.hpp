#pragma once

// Checks that reject a request regardless of ACLs. The `require` functions throw HttpError.

#include <string>
#include <vector>

#include "server/http/request.hpp"
#include "server/http/site.hpp"

namespace rookery::http {

/// Returns the host names that a request's Host header may have: admin.allowedHosts and the server's own names.
std::vector<std::string> own_host_names(const config::Config& config);

/// Rejects a request for an unknown host name, or from a web page of another origin. A browser lets any page send
/// requests to this server, and they arrive with the user's IP address and client certificate.
void require_own_origin(const Site& site, const Peer& peer, const Request& request);

/// Whether the request may come from another machine, because its connection is not on loopback or a proxy forwarded
/// it.
bool is_remote(const Peer& peer, const Request& request);

/// If the server's clients must use TLS or present a certificate, requires the same of this HTTP connection.
void require_clients_security(const config::Config& config, const Peer& peer);

}  // namespace rookery::http
