#pragma once

#include <absl/container/btree_map.h>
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

/// Who made a request: the session, and the identities of the connection that the request came on.
struct Caller {
  SessionId session{};
  std::uint64_t attach = 0;          ///< The number of this connection within its session. The first is 1.
  bool unrestricted = false;         ///< No ACL applies: the caller is the super user, or skipACL is set.
  std::vector<Identity> identities;  ///< A login appends to these. None may be changed or removed.
  /// AclIndex keeps the hash of each identity here, so that it hashes an identity only once.
  mutable std::vector<std::size_t> identity_hashes;
};

/// Whether `acl` gives `caller` any of `permissions`. This compares every entry with every identity.
bool permits(wire::AclList acl, const Caller& caller, std::int32_t permissions);

class AclIndex;

/// An ACL that is stored once, however many nodes have it. It must be owned by a std::shared_ptr, because the history
/// keeps it for as long as a block in memory refers to it.
struct SharedAcl : std::enable_shared_from_this<SharedAcl> {
  /// An ACL that is read back from the history has no id.
  explicit SharedAcl(std::string_view entries, std::uint64_t table_id = 0);
  ~SharedAcl();

  wire::AclList list() const { return wire::AclList(encoded); }
  bool is_public() const { return (for_anyone & permission::read) != 0; }
  /// Whether the ACL gives `caller` any of `permissions`. The time does not grow with the length of the ACL.
  bool permits(const Caller& caller, std::int32_t permissions) const {
    return (for_anyone & permissions) != 0 || caller.unrestricted || permits_identity(caller, permissions);
  }
  /// Builds the index of a long ACL now. Otherwise the first check that needs the index builds it.
  void prepare() const;

  const std::uint64_t id;
  const std::string encoded;      ///< The list of entries as the wire protocol encodes it.
  const std::size_t hash;         ///< The hash of `encoded`.
  const std::int32_t for_anyone;  ///< The permissions of world:anyone. Most checks need to look no further.
  std::size_t users = 0;          ///< How many nodes have this ACL.

 private:
  bool permits_identity(const Caller& caller, std::int32_t permissions) const;
  bool needs_index(std::size_t identities) const;
  const AclIndex& index() const;

  mutable std::unique_ptr<const AclIndex> index_;
};

/// Validates the ACL that a client sent, and returns the encoded ACL to store. Duplicate entries are dropped, and each
/// entry of the scheme `auth` is replaced by one entry for each of the caller's logins.
Result<std::string> resolve_acl(wire::AclList requested, const Caller& caller,
                                std::span<const std::string> extra_schemes);

/// All the distinct ACLs of a tree. Each has an id, by which the nodes in a checkpoint refer to it.
class AclTable {
 public:
  /// Finds the ACL with these entries, or adds it. The next `sweep` frees the ACL unless a node has retained it.
  SharedAcl& intern(std::string_view encoded) { return intern(encoded, last_id_ + 1); }
  /// Adds an ACL from a checkpoint under its stored id.
  SharedAcl& restore(std::uint64_t id, std::string_view encoded);

  void retain(SharedAcl& acl) { ++acl.users; }
  void release(SharedAcl& acl) {
    ROOKERY_CHECK(acl.users > 0);
    --acl.users;
    if (acl.users == 0) maybe_unused_.push_back(acl.id);
  }

  /// Frees the ACLs that no node has. `release` cannot free them at once, because the Changes of the current
  /// transaction and the undo log may still point at them.
  void sweep() {
    if (!maybe_unused_.empty()) free_unused();
  }

  SharedAcl* find(std::uint64_t id) const;
  std::size_t bytes() const { return bytes_; }

  /// Returns the ids of the ACLs that were added or freed since the last call. An id may be listed twice.
  std::vector<std::uint64_t> take_changed() { return std::exchange(changed_, {}); }

 private:
  SharedAcl& intern(std::string_view encoded, std::uint64_t id_if_new);
  void free_unused();

  // These are B-trees because a hash table with millions of ACLs would stall the member whenever it grows.
  absl::btree_map<std::uint64_t, std::shared_ptr<SharedAcl>> by_id_;
  absl::btree_multimap<std::size_t, SharedAcl*> by_hash_;
  std::vector<std::uint64_t> maybe_unused_;
  std::vector<std::uint64_t> changed_;
  std::uint64_t last_id_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace rookery::state
