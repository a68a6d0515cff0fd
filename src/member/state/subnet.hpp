#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace rookery::state {

/// The id of an ACL entry of the scheme `ip`: an IPv4 or IPv6 address, optionally followed by a prefix length as in
/// "10.0.0.0/8".
class Subnet {
 public:
  static std::optional<Subnet> parse(std::string_view text);

  bool contains(const Subnet& address) const;

 private:
  std::array<std::uint8_t, 16> bytes_{};
  unsigned width_ = 0;   ///< The bits in an address: 32 or 128.
  unsigned prefix_ = 0;  ///< How many leading bits of an address must match.
};

}  // namespace rookery::state
