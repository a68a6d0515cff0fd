#pragma once

// Clients' writes to the tree. Their rows in wire/operations.def are the ROOKERY_WRITE rows.

#include "base/buffer.hpp"
#include "member/state/applier.hpp"
#include "member/state/batch.hpp"
#include "wire/operations.hpp"

namespace rookery::state {

/// What the writes of one transaction share. A handler can read the tree, and can change it only through `applier`.
struct WriteContext {
  const Tree& tree;
  AclTable& acls;  ///< The tree's ACLs. An ACL that a refused write has added is freed before the next command.
  /// The version of the batch, which is the only one that a handler may depend on. Every member that applies the batch
  /// knows this version, and a replay of the log finds it unchanged.
  wire::BehaviourVersion behaviour;
  const Rules& rules;
  const Caller& caller;
  Applier& applier;
};

/// Reads the well-formed body of the write `op` from `body`, and runs the write's handler. If the write fails, neither
/// the nodes nor the reply have changed. Otherwise the body of the reply has been appended to `reply`. The
/// work is added to `slice`.
Error run_write(const WriteContext& context, wire::OpCode op, wire::Reader& body, Buffer& reply, Slice& slice);

/// The data that the well-formed command would store in a node. It is empty unless the command is a single write.
std::string_view data_of_write(wire::OpCode op, std::string_view body);

/// Reads past the body of the write `op`, and fails `body` if it is malformed.
void skip_write(wire::OpCode op, wire::Reader& body, bool is_in_multi);

}  // namespace rookery::state
