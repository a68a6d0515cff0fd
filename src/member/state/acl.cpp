#include "member/state/acl.hpp"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <tuple>

#include "base/limits.hpp"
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

Result<std::string> resolve_acl(wire::AclList requested, const Caller& caller,
                                std::span<const std::string> extra_schemes) {
  if (requested.empty()) return Error::invalid_acl;
  if (requested.size() == 1 && is_anyone(*requested.begin())) return std::string(requested.encoded());

  absl::flat_hash_set<std::tuple<std::int32_t, std::string_view, std::string_view>> seen;
  std::vector<wire::AclEntryView> entries;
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
  if (const auto known = by_content_.find(encoded); known != by_content_.end()) return *known->second;

  std::unique_ptr<SharedAcl>& owner = by_id_[id_if_new];
  ROOKERY_CHECK(owner == nullptr);
  owner = std::make_unique<SharedAcl>();
  SharedAcl& acl = *owner;
  acl.id = id_if_new;
  acl.encoded = encoded;
  for (const wire::AclEntryView& entry : acl.list()) {
    if (is_anyone(entry)) acl.for_anyone |= entry.permissions;
  }
  by_content_.emplace(acl.encoded, &acl);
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
    by_content_.erase(acl->encoded);
    by_id_.erase(id);
    changed_.push_back(id);
  }
}

}  // namespace rookery::state
