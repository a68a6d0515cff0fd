#pragma once

#include <string>
#include <vector>

namespace rookery::net {

/// The IP addresses of a host, those of IPv4 first, as Java prefers them.
struct Addresses {
  std::vector<std::string> found;
  std::string error;  ///< Why there are none.
};

/// Blocks for as long as the name servers take.
Addresses look_up(const std::string& host);

bool is_ip_address(const std::string& host);
/// Known without a look-up: a loopback address, or "localhost".
bool is_loopback(const std::string& host);

}  // namespace rookery::net
