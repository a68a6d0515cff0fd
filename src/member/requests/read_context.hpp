#pragma once

#include <cstddef>
#include <string_view>

#include "base/result.hpp"
#include "member/service.hpp"

namespace rookery::member {

/// What the handler of a read works with. A handler either appends the body of the reply to `out` and returns `ok`, or
/// returns an error, in which case anything that it has appended is discarded.
struct ReadContext {
  Service& service;
  watch::Watcher& watcher;
  /// False for the parts of a multi_read, whose watch flags ZooKeeper ignores.
  bool sets_watches = true;
  Buffer& out = watcher.output.frame_buffer();

  /// The node at `path`, provided that its ACL gives the client one of `permissions`.
  Result<const state::Node*> find_permitted(std::string_view path, std::int32_t permissions = permission::read) const {
    const state::Node* node = service.machine.tree().find(path);
    if (node == nullptr) return Error::no_node;
    if (!node->acl->permits(watcher.caller, permissions)) return Error::no_auth;
    return node;
  }

  /// Fails if a bound on the memory of watches is reached.
  Error set_watch(std::string_view path, watch::Kinds kinds) const {
    if (!sets_watches) return Error::ok;
    return service.watches.add(watcher, path, kinds) ? Error::ok : service.allowance.refusal();
  }
};

/// What the cost of a read is estimated from.
struct CostContext {
  const state::Tree& tree;
  const state::Caller& caller;
};

/// The size of the names of a node's children in a reply, each with its length.
inline std::size_t child_names_bytes(const state::Node& node) {
  return node.family ? node.family->name_bytes + node.child_count() * sizeof(std::int32_t) : 0;
}

}  // namespace rookery::member
