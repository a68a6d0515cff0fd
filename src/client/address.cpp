#include "client/address.hpp"

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "base/address.hpp"
#include "base/check.hpp"
#include "base/log.hpp"
#include "base/roster.hpp"
#include "base/text.hpp"
#include "rookery/path.hpp"

namespace rookery::client {
namespace {

[[noreturn]] void reject(std::string_view text, std::string_view why) {
  throw std::invalid_argument(fmt::format("\"{}\" {}", printable(text), why));
}

}  // namespace

std::string Address::text() const { return host_and_port(host, port); }

Address parse_address(std::string_view text) {
  text = trimmed(text);
  const bool bracketed = text.starts_with('[');
  const std::size_t host_end = text.find(bracketed ? ']' : ':');
  if (bracketed && host_end == std::string_view::npos) reject(text, "lacks the ] of its IPv6 address");

  Address address{std::string(bracketed ? text.substr(1, host_end - 1) : text.substr(0, host_end))};
  if (address.host.empty() || address.host.find_first_of(" \t\r\n") != std::string::npos) {
    reject(text, "is not host:port; an IPv6 address goes in brackets");
  }
  if (host_end == std::string_view::npos) return address;

  const std::string_view port = text.substr(bracketed ? host_end + 1 : host_end);
  if (port.empty()) return address;
  const auto [stop, error] = std::from_chars(port.data() + 1, port.data() + port.size(), address.port);
  if (port[0] != ':' || error != std::errc() || stop != port.data() + port.size()) {
    reject(text, "has no valid port; an IPv6 address goes in brackets");
  }
  return address;
}

std::string Chroot::to_user(std::string_view path) const {
  if (path == root_) return "/";
  if (path.starts_with(root_)) path.remove_prefix(root_.size());
  return std::string(path);
}

ConnectString parse_connect_string(std::string_view text) {
  text = trimmed(text);
  const std::size_t slash = text.find('/');
  const std::string_view root = slash == std::string_view::npos ? "/" : text.substr(slash);
  if (!is_valid_path(root)) reject(text, "has a chroot that is not a valid path");

  ConnectString parsed{.chroot = Chroot(root)};
  for (const std::string_view entry : split_list(text.substr(0, slash), ",")) {
    parsed.servers.push_back(parse_address(entry));
    if (parsed.servers.back().port == 0) reject(entry, "has port 0");
  }
  if (parsed.servers.empty()) reject(text, "names no server");
  return parsed;
}

HostProvider::HostProvider(std::vector<Address> servers, Millis min_backoff, Millis max_backoff, std::uint32_t seed)
    : servers_(std::move(servers)),
      min_backoff_(min_backoff),
      max_backoff_(max_backoff),
      ceiling_(min_backoff),
      random_(seed) {
  ROOKERY_CHECK(!servers_.empty());
  std::shuffle(servers_.begin(), servers_.end(), random_);
}

Millis HostProvider::backoff(bool was_of_use) {
  if (was_of_use) {
    failures_ = 0;
    ceiling_ = min_backoff_;
  } else {
    ++failures_;
    const bool has_round_failed = failures_ % servers_.size() == 0;
    if (has_round_failed) ceiling_ = ceiling_ > max_backoff_ / 2 ? max_backoff_ : ceiling_ * 2;
  }
  return Millis(std::uniform_int_distribution<Millis::rep>(0, ceiling_.count())(random_));
}

}  // namespace rookery::client
