#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rookery {

/// Such a host says where to listen, and nothing about where to dial.
inline bool is_every_interface(std::string_view host) { return host.empty() || host == "0.0.0.0" || host == "::"; }

/// As "example.org:2888" or "[::1]:2888".
inline std::string host_and_port(const std::string& host, std::uint16_t port) {
  return (host.find(':') == std::string::npos ? host : '[' + host + ']') + ':' + std::to_string(port);
}

}  // namespace rookery
