#include "member/state/subnet.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>
#include <string>

namespace rookery::state {
namespace {

std::optional<unsigned> number_up_to(std::string_view text, unsigned highest) {
  unsigned value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value > highest) return std::nullopt;
  return value;
}

/// Parses an IPv4 address. ZooKeeper accepts leading zeros, which inet_pton refuses.
bool parse_dotted(std::string_view text, std::uint8_t* bytes) {
  for (int part = 0; part < 4; ++part) {
    const std::size_t dot = text.find('.');
    const auto value = number_up_to(text.substr(0, dot), 255);
    if (!value || (dot == std::string_view::npos) != (part == 3)) return false;
    bytes[part] = static_cast<std::uint8_t>(*value);
    text.remove_prefix(dot + 1);
  }
  return true;
}

}  // namespace

std::optional<Subnet> Subnet::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::string_view address = text.substr(0, slash);
  Subnet subnet;
  const bool is_ipv4 = parse_dotted(address, subnet.bytes_.data());
  if (!is_ipv4) {
    if (address.find('\0') != std::string_view::npos) return std::nullopt;  // inet_pton would ignore the rest.
    const bool is_ipv6 = inet_pton(AF_INET6, std::string(address).c_str(), subnet.bytes_.data()) == 1;
    if (!is_ipv6) return std::nullopt;
  }
  subnet.width_ = is_ipv4 ? 32 : longest_prefix;
  const auto prefix =
      slash == std::string_view::npos ? subnet.width_ : number_up_to(text.substr(slash + 1), subnet.width_);
  if (!prefix) return std::nullopt;
  subnet.prefix_ = static_cast<std::uint8_t>(*prefix);
  return subnet;
}

bool Subnet::contains(const Subnet& address) const {
  if (address.width_ != width_) return false;
  for (unsigned bit = 0; bit < prefix_; bit += 8) {
    const unsigned ignored = bit + 8 > prefix_ ? bit + 8 - prefix_ : 0;
    if ((bytes_[bit / 8] ^ address.bytes_[bit / 8]) >> ignored != 0) return false;
  }
  return true;
}

Subnet Subnet::network(std::uint8_t prefix_length) const {
  Subnet subnet = *this;
  subnet.prefix_ = prefix_length;
  const std::size_t whole_bytes = prefix_length / 8;
  if (whole_bytes == bytes_.size()) return subnet;
  subnet.bytes_[whole_bytes] &= static_cast<std::uint8_t>(0xff00 >> prefix_length % 8);
  std::fill(subnet.bytes_.begin() + whole_bytes + 1, subnet.bytes_.end(), 0);
  return subnet;
}

}  // namespace rookery::state
