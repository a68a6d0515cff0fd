#include "member/state/acl_index.hpp"

#include <bitset>
#include <utility>

namespace rookery::state {
namespace {

/// A scheme and an id.
using Name = std::pair<std::string_view, std::string_view>;

constexpr std::string_view ip_scheme = "ip";

Name name_at(std::string_view encoded, std::uint32_t offset) {
  const auto entry = wire::Reader(encoded.substr(offset)).read<wire::AclEntryView>();
  return {entry.scheme, entry.id};
}

Name name_of(const Identity& identity) { return {identity.scheme, identity.id}; }

}  // namespace

std::size_t AclIndex::Hash::operator()(Grant grant) const { return absl::Hash<Name>()(name_at(encoded, grant.offset)); }

bool AclIndex::Equal::operator()(Grant left, Grant right) const {
  return name_at(encoded, left.offset) == name_at(encoded, right.offset);
}

bool AclIndex::Equal::operator()(Grant grant, const Query& query) const {
  return (grant.permissions & query.permissions) != 0 && name_at(encoded, grant.offset) == name_of(query.identity);
}

AclIndex::AclIndex(wire::AclList acl) : grants_(0, Hash{acl.encoded()}, Equal{acl.encoded()}) {
  std::size_t ip_entries = 0;
  for (const wire::AclEntryView& entry : acl) ip_entries += entry.scheme == ip_scheme ? 1 : 0;
  subnets_.reserve(ip_entries);
  grants_.reserve(acl.size() - ip_entries);

  std::bitset<Subnet::longest_prefix + 1> has_length;
  std::size_t offset = sizeof(std::int32_t);  // The list starts with its count.
  for (const wire::AclEntryView& entry : acl) {
    if (entry.scheme != ip_scheme) {
      grants_.insert(Grant{static_cast<std::uint32_t>(offset), 0}).first->permissions |= entry.permissions;
    } else if (const std::optional<Subnet> subnet = Subnet::parse(entry.id)) {
      const std::uint8_t length = subnet->prefix_length();
      subnets_[subnet->network(length)] |= entry.permissions;
      if (!has_length[length]) prefix_lengths_.push_back(length);
      has_length[length] = true;
    }
    offset += wire::encoded_size(entry);
  }
}

bool AclIndex::permits(const Caller& caller, std::int32_t permissions) const {
  std::vector<std::size_t>& hashes = caller.identity_hashes;
  for (std::size_t at = 0; at < caller.identities.size(); ++at) {
    const Identity& identity = caller.identities[at];
    if (at == hashes.size()) hashes.push_back(absl::Hash<Name>()(name_of(identity)));
    const bool is_granted = identity.scheme == ip_scheme ? permits_address(identity.id, permissions)
                                                         : grants_.contains(Query{identity, hashes[at], permissions});
    if (is_granted) return true;
  }
  return false;
}

bool AclIndex::permits_address(std::string_view text, std::int32_t permissions) const {
  if (subnets_.empty()) return false;
  const std::optional<Subnet> address = Subnet::parse(text);
  if (!address) return false;
  for (const std::uint8_t length : prefix_lengths_) {
    const auto found = subnets_.find(address->network(length));
    if (found != subnets_.end() && (found->second & permissions) != 0) return true;
  }
  return false;
}

}  // namespace rookery::state
