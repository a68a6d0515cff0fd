#pragma once

#include <forward_list>
#include <string>
#include <string_view>
#include <vector>

#include "member/state/acl.hpp"
#include "rookery/types.hpp"
#include "wire/jute.hpp"

namespace rookery::state {

/// What one mutation did to one node. Its views and pointers are valid until the next command is executed.
struct Change {
  ChangeType type{};
  std::string_view path;
  Stat stat;  ///< The Stat after the mutation. For a removal, only the czxid is set.
  wire::Bytes data;
  const SharedAcl* acl = nullptr;         ///< The ACL after the mutation. For a removal, the node's last ACL.
  const SharedAcl* parent_acl = nullptr;  ///< Set only if the node was added or removed.
  const SharedAcl* old_acl = nullptr;     ///< Set only if the node's ACL was replaced.
};

/// The changes of one transaction, in order. The object is reused, so that a write does not allocate a new list.
struct Changes {
  std::vector<Change> list;
  std::forward_list<std::string> owned_paths;  ///< Storage for the paths in `list` that are not part of a request.

  /// Whether a very large transaction has left memory that should not be kept, and that is slow to free.
  bool is_large() const { return list.capacity() > 1 << 14; }

  void clear() {
    if (is_large()) list = std::vector<Change>();
    list.clear();
    owned_paths.clear();
  }
};

}  // namespace rookery::state
