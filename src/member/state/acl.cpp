#include "member/state/acl.hpp"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <tuple>

#include "base/limits.hpp"
#include "member/state/acl_index.hpp"
#include "member/state/subnet.hpp"

namespace rookery::state {
namespace {

bool is_anyone(const wire::AclEntryView& entry) { return entry.scheme == "world" && entry.id == "anyone"; }

bool matches(const wire::AclEntryView& entry, const Identity& identity) {
  if (entry.scheme != identity.scheme) return false;
  if (entry.scheme != "ip") return entry.id == identity.id;
  const auto subnet = Subnet::parse(entry.id);
  const auto address = Subnet::parse(identity.id);
  return subnet && address && subnet->contains(*address);
}

/// A digest id has exactly two parts around a colon. Colons at the end do not count, because ZooKeeper uses Java's
/// String.split, which drops empty parts at the end.
bool is_digest(std::string_view id) { return std::ranges::count(id.substr(0, id.find_last_not_of(':') + 1), ':') == 1; }

bool is_valid(const wire::AclEntryView& entry, std::span<const std::string> extra_schemes) {
  if (entry.scheme == "digest") return is_digest(entry.id);
  if (entry.scheme == "ip") return Subnet::parse(entry.id).has_value();
  return is_anyone(entry) || std::ranges::find(extra_schemes, entry.scheme) != extra_schemes.end();
}

/// Whether the scheme `auth` in an ACL stands for this identity. `auth` stands for every identity except the client's
/// address (`ip`) and the identity that marks the super user (`super`).
bool is_login(const Identity& identity) { return identity.scheme != "ip" && identity.scheme != "super"; }

std::size_t hash_of(std::string_view encoded) { return absl::Hash<std::string_view>()(encoded); }

std::int32_t permissions_of_anyone(wire::AclList acl) {
  std::int32_t permissions = 0;
  for (const wire::AclEntryView& entry : acl) {
    if (is_anyone(entry)) permissions |= entry.permissions;
  }
  return permissions;
}

}  // namespace

bool permits(wire::AclList acl, const Caller& caller, std::int32_t permissions) {
  if (caller.unrestricted) return true;
  for (const wire::AclEntryView& entry : acl) {
    if ((entry.permissions & permissions) == 0) continue;
    if (is_anyone(entry)) return true;
    if (std::ranges::any_of(caller.identities, [&](const Identity& who) { return matches(entry, who); })) return true;
  }
  return false;
}

SharedAcl::SharedAcl(std::string_view entries, std::uint64_t table_id)
    : id(table_id), encoded(entries), hash(hash_of(entries)), for_anyone(permissions_of_anyone(list())) {}

SharedAcl::~SharedAcl() = default;

void SharedAcl::prepare() const {
  if (needs_index(1)) index();
}

bool SharedAcl::permits_identity(const Caller& caller, std::int32_t permissions) const {
  if (needs_index(caller.identities.size())) return index().permits(caller, permissions);
  return state::permits(list(), caller, permissions);
}

/// The usual ACL has a few entries and the usual caller a few identities. Comparing them all is about as quick as a
/// lookup, and saves the memory of an index.
bool SharedAcl::needs_index(std::size_t identities) const {
  constexpr std::size_t most_comparisons = 16;
  constexpr std::size_t most_bytes = 512;
  return list().size() * identities > most_comparisons || encoded.size() > most_bytes;
}

const AclIndex& SharedAcl::index() const {
  if (!index_) index_ = std::make_unique<AclIndex>(list());
  return *index_;
}

Result<std::string> resolve_acl(wire::AclList requested, const Caller& caller,
                                std::span<const std::string> extra_schemes) {
  if (requested.empty()) return Error::invalid_acl;
  if (requested.size() == 1 && is_anyone(*requested.begin())) return std::string(requested.encoded());

  absl::flat_hash_set<std::tuple<std::int32_t, std::string_view, std::string_view>> seen;
  std::vector<wire::AclEntryView> entries;
  seen.reserve(requested.size());
  entries.reserve(requested.size());
  std::size_t bytes = 0;
  const auto keep = [&](const wire::AclEntryView& entry) {
    entries.push_back(entry);
    bytes += wire::encoded_size(entry);
  };
  for (const wire::AclEntryView& entry : requested) {
    const bool is_new = seen.emplace(entry.permissions, entry.scheme, entry.id).second;
    if (!is_new) continue;
    if (entry.scheme == "auth") {
      if (std::ranges::none_of(caller.identities, is_login)) return Error::invalid_acl;
      for (const Identity& who : caller.identities) {
        if (is_login(who)) keep({entry.permissions, who.scheme, who.id});
      }
    } else if (is_valid(entry, extra_schemes)) {
      keep(entry);
    } else {
      return Error::invalid_acl;
    }
    if (bytes > limits::acl_bytes) return Error::acl_too_large;
  }
  return wire::encode(entries);
}

SharedAcl& AclTable::intern(std::string_view encoded, std::uint64_t id_if_new) {
  const std::size_t hash = hash_of(encoded);
  for (auto known = by_hash_.lower_bound(hash); known != by_hash_.end() && known->first == hash; ++known) {
    if (known->second->encoded == encoded) return *known->second;
  }

  std::shared_ptr<SharedAcl>& owner = by_id_[id_if_new];
  ROOKERY_CHECK(owner == nullptr);
  owner = std::make_shared<SharedAcl>(encoded, id_if_new);
  SharedAcl& acl = *owner;
  by_hash_.emplace(hash, &acl);
  bytes_ += limits::record_overhead_bytes + acl.encoded.size();
  last_id_ = std::max(last_id_, acl.id);
  maybe_unused_.push_back(acl.id);
  changed_.push_back(acl.id);
  return acl;
}

SharedAcl& AclTable::restore(std::uint64_t id, std::string_view encoded) {
  SharedAcl& acl = intern(encoded, id);
  ROOKERY_CHECK(acl.id == id);
  changed_.pop_back();  // The checkpoint already has this ACL, so the next one need not write it.
  return acl;
}

SharedAcl* AclTable::find(std::uint64_t id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second.get();
}

void AclTable::free_unused() {
  for (const std::uint64_t id : std::exchange(maybe_unused_, {})) {
    const SharedAcl* acl = find(id);
    if (acl == nullptr || acl->users > 0) continue;
    bytes_ -= limits::record_overhead_bytes + acl->encoded.size();
    const auto [first, last] = by_hash_.equal_range(acl->hash);
    by_hash_.erase(std::find_if(first, last, [acl](const auto& entry) { return entry.second == acl; }));
    by_id_.erase(id);
    changed_.push_back(id);
  }
}

}  // namespace rookery::state
