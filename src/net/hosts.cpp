#include "net/hosts.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netdb.h>
#include <strings.h>

#include <algorithm>
#include <array>

namespace rookery::net {
namespace {

bool is_ipv4(const std::string& address) { return address.find(':') == std::string::npos; }

}  // namespace

Addresses look_up(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &list)) return {.error = gai_strerror(error)};
  Addresses addresses;
  for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(entry->ai_addr, entry->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0)
      addresses.found.emplace_back(text.data());
  }
  freeaddrinfo(list);
  std::ranges::stable_partition(addresses.found, is_ipv4);
  return addresses;
}

bool is_ip_address(const std::string& host) {
  in6_addr address{};
  return inet_pton(is_ipv4(host) ? AF_INET : AF_INET6, host.c_str(), &address) == 1;
}

bool is_loopback(const std::string& host) {
  if (in_addr address{}; inet_pton(AF_INET, host.c_str(), &address) == 1)
    return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
  if (in6_addr address{}; inet_pton(AF_INET6, host.c_str(), &address) == 1) return IN6_IS_ADDR_LOOPBACK(&address);
  return strcasecmp(host.c_str(), "localhost") == 0;
}

}  // namespace rookery::net
