#pragma once

#include <string>
#include <vector>

namespace rookery::net {

/// The IP addresses of a host. IPv4 addresses come first, because Java prefers them too.
struct Addresses {
  std::vector<std::string> found;
  std::string error;  ///< The reason, if none was found.
};

/// Blocks for as long as the name servers take.
Addresses look_up(const std::string& host);

bool is_ip_address(const std::string& host);
/// Whether `host` is a loopback address or "localhost". No name is looked up.
bool is_loopback(const std::string& host);

}  // namespace rookery::net
