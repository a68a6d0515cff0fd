#pragma once

// Operations on an ensemble's membership, for `Client::call` and `Client::submit`. They need the super user, and fail
// with `unsupported` on ZooKeeper.

#include <chrono>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "rookery/outcome.hpp"

namespace rookery {

/// The ensemble as the member that was asked sees it.
struct Members {
  /// A limit because of which a member has refused a request or closed a connection in the last ten minutes.
  struct Bound {
    std::string name;                 ///< Such as "maxTreeBytes".
    std::uint64_t count = 0;          ///< How often the limit was reached since the member started.
    std::chrono::milliseconds age{};  ///< The time since the limit was last reached.
    bool degrades = false;            ///< All clients share this limit, and it was reached in the last minute.
  };

  struct Member {
    std::uint64_t id = 0;
    std::string line;    ///< The member's line in /zookeeper/config. Empty if it is not listed there.
    bool votes = false;  ///< A new participant does not vote until it has caught up.
    bool reachable = false;
    Zxid zxid{};  ///< The last zxid that the member is known to have applied.
    std::vector<Bound> bounds;
    /// Why the member is sick or not ready, as text for people. Empty if it is healthy or unreachable.
    std::string trouble;
  };

  std::uint64_t self = 0;
  std::uint64_t leader = 0;  ///< 0 if there is none.
  Zxid version{};            ///< The version of /zookeeper/config.
  std::vector<Member> members;
};

/// The reply to op::ChangeMembers. If the change is refused, the request still succeeds, and this says why.
struct MembersChanged {
  Error refusal = Error::ok;
  std::string reason;
};

namespace op {

struct ListMembers {
  using Reply = Members;
};

/// Adds and removes members, like op::Reconfig. It does not need reconfigEnabled, and works on a single server too.
/// `joining` is a comma-separated list of server lines, and `leaving` a comma-separated list of ids.
struct ChangeMembers {
  using Reply = MembersChanged;
  ChangeMembers(std::string lines, std::string ids) : joining(std::move(lines)), leaving(std::move(ids)) {}

  std::string joining;
  std::string leaving;
};

/// Asks the leader to transfer its leadership. The reply does not wait for the transfer to finish.
struct HandOver {
  using Reply = Done;
  explicit HandOver(std::uint64_t member = 0) : to(member) {}

  std::uint64_t to;  ///< 0 lets the leader choose.
};

}  // namespace op
}  // namespace rookery
