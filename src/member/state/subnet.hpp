#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace rookery::state {

/// The id of an ACL entry of the scheme `ip`: an IPv4 or IPv6 address, optionally followed by a prefix length as in
/// "10.0.0.0/8".
class Subnet {
 public:
  static constexpr std::uint8_t longest_prefix = 128;

  static std::optional<Subnet> parse(std::string_view text);

  bool contains(const Subnet& address) const;
  std::uint8_t prefix_length() const { return prefix_; }
  /// The subnet with this prefix length that the address lies in. Its bits after the prefix are zero, so two results
  /// are equal exactly if they are the same subnet.
  Subnet network(std::uint8_t prefix_length) const;

  bool operator==(const Subnet&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const Subnet& subnet) {
    return Hash::combine(Hash::combine_contiguous(std::move(hash), subnet.bytes_.data(), subnet.bytes_.size()),
                         subnet.prefix_);
  }

 private:
  std::array<std::uint8_t, 16> bytes_{};
  std::uint8_t width_ = 0;   ///< The bits in an address: 32 or 128.
  std::uint8_t prefix_ = 0;  ///< How many leading bits of an address must match.
};

}  // namespace rookery::state
