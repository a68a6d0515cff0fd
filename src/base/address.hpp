#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rookery {

/// Whether `host` is a wildcard address. A server can listen on such an address, but nobody can connect to it.
inline bool is_every_interface(std::string_view host) { return host.empty() || host == "0.0.0.0" || host == "::"; }

/// Formats an address as "example.org:2888", or as "[::1]:2888" for IPv6.
inline std::string host_and_port(const std::string& host, std::uint16_t port) {
  return (host.find(':') == std::string::npos ? host : '[' + host + ']') + ':' + std::to_string(port);
}

}  // namespace rookery
