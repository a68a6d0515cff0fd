#pragma once

// The handlers of clients' writes to the tree. They all have the same shape: a context, the decoded request and the
// reply buffer.
//
// A handler makes ZooKeeper's checks in ZooKeeper's order, because the order decides which error a client gets. If a
// check fails, the handler returns the error and has changed neither the nodes nor the reply. Otherwise the checks
// yield a mutation. The handler gives that mutation to the applier, and appends the body of the reply.

#include "base/buffer.hpp"
#include "member/state/applier.hpp"
#include "member/state/batch.hpp"
#include "wire/records.hpp"

namespace rookery::state {

/// What the writes of one transaction share. A handler can read the tree, and can change it only through `applier`.
struct WriteContext {
  const Tree& tree;
  AclTable& acls;  ///< The tree's ACLs. An ACL that a refused write has added is freed before the next command.
  const Rules& rules;
  const Caller& caller;
  Applier& applier;
};

namespace writes {

Error create(const WriteContext& context, const wire::CreateRequest& request, Buffer& reply);
Error create2(const WriteContext& context, const wire::CreateRequest& request, Buffer& reply);
Error create_container(const WriteContext& context, const wire::CreateRequest& request, Buffer& reply);
Error create_ttl(const WriteContext& context, const wire::CreateTtlRequest& request, Buffer& reply);
Error remove(const WriteContext& context, const wire::VersionRequest& request, Buffer& reply);
Error check(const WriteContext& context, const wire::VersionRequest& request, Buffer& reply);
Error set_data(const WriteContext& context, const wire::SetDataRequest& request, Buffer& reply);
Error set_acl(const WriteContext& context, const wire::SetAclRequest& request, Buffer& reply);

}  // namespace writes
}  // namespace rookery::state
