#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace rookery::state {

/// An id of the `ip` scheme: an IPv4 or IPv6 address with an optional "/bits".
class Network {
 public:
  static std::optional<Network> parse(std::string_view text);

  bool contains(const Network& address) const;

 private:
  std::array<std::uint8_t, 16> bytes_{};
  unsigned width_ = 0;  ///< 32 or 128.
  unsigned prefix_ = 0;
};

}  // namespace rookery::state
