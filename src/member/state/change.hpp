#pragma once

#include <forward_list>
#include <string>
#include <string_view>
#include <vector>

#include "member/state/acl.hpp"
#include "rookery/types.hpp"
#include "wire/jute.hpp"

namespace rookery::state {

/// What one step of a transaction did to one node. Valid until the next command is executed.
struct Change {
  ChangeType type{};
  std::string_view path;
  Stat stat;  ///< After the step; for a removal, only the czxid.
  wire::Bytes data;
  const SharedAcl* acl = nullptr;         ///< After the step; for a removal, the node's last.
  const SharedAcl* parent_acl = nullptr;  ///< If the node was added or removed.
  const SharedAcl* old_acl = nullptr;     ///< If its ACL was set.
};

struct Changes {
  std::vector<Change> list;
  std::forward_list<std::string> made_paths;  ///< Those that are not in the request.

  void clear() {
    constexpr std::size_t worth_keeping = 1 << 14;
    if (list.capacity() > worth_keeping) list = std::vector<Change>();
    list.clear();
    made_paths.clear();
  }
};

}  // namespace rookery::state
