#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "rookery/types.hpp"
#include "wire/records.hpp"

namespace rookery::state {

/// The connection that a request came on.
struct Caller {
  SessionId session{};
  std::uint64_t attach = 0;   ///< Which of the session's connections, counted from its first.
  bool unrestricted = false;  ///< The super user, or anyone under skipACL.
  std::vector<Identity> identities;
};

/// Whether `acl` gives `caller` any of `permissions`.
bool permits(wire::AclList acl, const Caller& caller, std::int32_t permissions);

/// An ACL that is stored once, however many nodes have it.
struct SharedAcl {
  std::uint64_t id = 0;
  std::string encoded;
  std::int32_t for_anyone = 0;  ///< What world:anyone may do, which settles most checks.
  std::size_t users = 0;

  wire::AclList list() const { return wire::AclList(encoded); }
  bool is_public() const { return (for_anyone & permission::read) != 0; }
  bool permits(const Caller& caller, std::int32_t permissions) const {
    return (for_anyone & permissions) != 0 || state::permits(list(), caller, permissions);
  }
};

/// The ACL to store for the one that a client sent: validated, without duplicates, and with `auth` spelt out.
Result<std::string> resolve_acl(wire::AclList requested, const Caller& caller,
                                std::span<const std::string> extra_schemes);

class AclTable {
 public:
  SharedAcl& intern(std::string_view encoded) { return intern(encoded, last_id_ + 1); }
  SharedAcl& restore(std::uint64_t id, std::string_view encoded);

  void retain(SharedAcl& acl) { ++acl.users; }
  void release(SharedAcl& acl) {
    if (--acl.users == 0) maybe_unused_.push_back(acl.id);
  }

  /// Frees the ACLs that no node has. Until then, the changes of the last transaction may still point to them.
  void sweep() {
    if (!maybe_unused_.empty()) free_unused();
  }

  SharedAcl* find(std::uint64_t id) const;
  std::size_t bytes() const { return bytes_; }

  /// The ids of the ACLs made or freed since the last call. Some may be there twice.
  std::vector<std::uint64_t> take_changed() { return std::exchange(changed_, {}); }

 private:
  SharedAcl& intern(std::string_view encoded, std::uint64_t id_if_new);
  void free_unused();

  absl::flat_hash_map<std::uint64_t, std::unique_ptr<SharedAcl>> by_id_;
  absl::flat_hash_map<std::string_view, SharedAcl*> by_content_;
  std::vector<std::uint64_t> maybe_unused_;
  std::vector<std::uint64_t> changed_;
  std::uint64_t last_id_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace rookery::state
