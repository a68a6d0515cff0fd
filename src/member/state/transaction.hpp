#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"
#include "member/state/batch.hpp"
#include "member/state/change.hpp"
#include "member/state/tree.hpp"
#include "wire/multi.hpp"

namespace rookery::state {

/// One zxid's worth of writes: ZooKeeper's checks, in ZooKeeper's order, and then the changes to the tree.
class Transaction {
 public:
  Transaction(Tree& tree, const Rules& rules, const Caller& caller, Stamp stamp, Changes& changes)
      : tree_(tree), rules_(rules), caller_(caller), stamp_(stamp), changes_(changes) {}

  /// Either changes nothing and returns the error, or adds the body of the reply to `reply`.
  Error run(const wire::Operation& operation, Buffer& reply);

  /// All of the parts or none. Either way, the reply has a result for each.
  void run_multi(const std::vector<wire::Operation>& parts, Buffer& reply);

  /// Deletes a childless node on the server's own authority.
  void erase(Node& node) { erase(node, keep(node.path())); }

 private:
  Error create(wire::OpCode op, const wire::CreateTtlRequest& request, Buffer& reply);
  Error remove(const wire::VersionRequest& request);
  Error check(const wire::VersionRequest& request) const;
  Error set_data(const wire::SetDataRequest& request, Buffer& reply);
  Error set_acl(const wire::SetAclRequest& request, Buffer& reply);

  Result<NodeKind> kind_for(wire::OpCode op, CreateMode mode, std::int64_t ttl_ms) const;
  Result<SharedAcl*> acl_for(wire::AclList requested);
  Result<Node*> open(std::string_view path, std::int32_t permissions) const;
  bool has_room(std::int64_t bytes) const;
  void erase(Node& node, std::string_view path);
  std::string_view keep(std::string path) { return changes_.made_paths.emplace_front(std::move(path)); }

  Tree& tree_;
  const Rules& rules_;
  const Caller& caller_;
  Stamp stamp_;
  Changes& changes_;
};

}  // namespace rookery::state
