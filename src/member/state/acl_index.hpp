#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "member/state/acl.hpp"
#include "member/state/subnet.hpp"

namespace rookery::state {

/// An ACL, compiled into hash tables. A check takes one lookup for each of the caller's identities. For the caller's
/// address it takes one lookup for each prefix length that the ACL uses.
///
/// The index does not know that world:anyone matches every caller, nor that some callers are unrestricted.
class AclIndex {
 public:
  /// The bytes of `acl` must outlive the index.
  explicit AclIndex(wire::AclList acl);

  bool permits(const Caller& caller, std::int32_t permissions) const;

 private:
  /// All the entries that have one scheme and id.
  struct Grant {
    std::uint32_t offset;              ///< Where the first of those entries starts in the encoded ACL.
    mutable std::int32_t permissions;  ///< Mutable because a set's elements are const. It is not part of the key.
  };
  /// Finds the grant of an identity, but only if that grant has one of `permissions`.
  struct Query {
    const Identity& identity;
    std::size_t hash;
    std::int32_t permissions;
  };
  struct Hash {
    using is_transparent = void;
    std::size_t operator()(Grant grant) const;
    std::size_t operator()(const Query& query) const { return query.hash; }
    std::string_view encoded;
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(Grant left, Grant right) const;
    bool operator()(Grant grant, const Query& query) const;
    std::string_view encoded;
  };

  bool permits_address(std::string_view text, std::int32_t permissions) const;

  absl::flat_hash_set<Grant, Hash, Equal> grants_;     ///< The entries of every scheme but `ip`.
  absl::flat_hash_map<Subnet, std::int32_t> subnets_;  ///< The permissions of each subnet.
  std::vector<std::uint8_t> prefix_lengths_;           ///< Each length that one of the subnets has, once.
};

}  // namespace rookery::state
