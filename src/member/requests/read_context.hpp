#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <string_view>

#include "base/result.hpp"
#include "member/service.hpp"

namespace rookery::member {

/// How far the handler of a sliced read has come. The tree does not change until the read is done, so its iterators
/// stay valid.
struct ReadProgress {
  /// A handler that has used this up sets `is_paused` and returns `ok`. It is then called again with the same request.
  /// The unit is that of the costs: bytes of the reply, or bytes that are looked through.
  std::size_t bytes_left = std::numeric_limits<std::size_t>::max();
  bool is_paused = false;

  std::optional<state::Children::const_iterator> next_child;
  std::optional<state::Tree::NodesById::const_iterator> next_ephemeral;
  std::optional<state::Queue::const_iterator> last_sibling;  ///< The search for a predecessor goes on before this one.
  std::int32_t ephemerals = 0;
  std::optional<wire::Reader> next_part;
  std::size_t start = 0;  ///< Where the list of ephemerals, or the present part of a multi_read, starts in the reply.

  void spend(std::size_t bytes) { bytes_left -= std::min(bytes, bytes_left); }
};

/// A large value that a handler has left out of its reply, so that the output can refer to it instead of copying it.
struct LeftOut {
  std::size_t least_bytes = std::numeric_limits<std::size_t>::max();  ///< Smaller values are copied.
  const state::Value* value = nullptr;
  std::size_t offset = 0;  ///< Where the value's bytes belong in the buffer.
};

/// What the handler of a read works with. A handler either appends the body of the reply to `out` and returns `ok`, or
/// returns an error, in which case anything that it has appended is discarded.
struct ReadContext {
  Service& service;
  watch::Watcher& watcher;
  Buffer& out;
  ReadProgress& progress;
  LeftOut& left_out;
  /// False for the parts of a multi_read, whose watch flags ZooKeeper ignores.
  bool sets_watches = true;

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
  const watch::SharedValues* shared_values = nullptr;  ///< If given, a value that is among these costs nothing.
};

/// The size of the names of a node's children in a reply, each with its length.
inline std::size_t child_names_bytes(const state::Node& node) {
  return node.family ? node.family->name_bytes + node.child_count() * sizeof(std::int32_t) : 0;
}

}  // namespace rookery::member
