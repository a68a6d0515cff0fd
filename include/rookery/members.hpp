#pragma once

// Operations on an ensemble's membership, for `Client::call` and `Client::submit`. They need the super user, and end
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
  /// A bound at which a member has refused a request or closed a connection in the last ten minutes.
  struct Bound {
    std::string name;                 ///< Such as "maxTreeBytes".
    std::uint64_t count = 0;          ///< Since the member started.
    std::chrono::milliseconds age{};  ///< Since the last time.
    bool degrades = false;            ///< All clients share this bound, and it was reached in the last minute.
  };

  struct Member {
    std::uint64_t id = 0;
    std::string line;    ///< As in /zookeeper/config. Empty if it is not listed there.
    bool votes = false;  ///< A listed participant does not until it has caught up.
    bool reachable = false;
    Zxid zxid{};  ///< The last that it is known to have applied.
    std::vector<Bound> bounds;
    /// In words, why the member is not ready or what it is sick with. Empty if it is well, or cannot be reached.
    std::string trouble;
  };

  std::uint64_t self = 0;
  std::uint64_t leader = 0;  ///< 0 if there is none.
  Zxid version{};            ///< Of /zookeeper/config.
  std::vector<Member> members;
};

/// A change that is refused is an answer too, with the reason in words.
struct MembersChanged {
  Error refusal = Error::ok;
  std::string reason;
};

namespace op {

struct ListMembers {
  using Reply = Members;
};

/// Reconfig without reconfigEnabled, also on a single server. Both lists are comma-separated.
struct ChangeMembers {
  using Reply = MembersChanged;
  ChangeMembers(std::string lines, std::string ids) : joining(std::move(lines)), leaving(std::move(ids)) {}

  std::string joining;
  std::string leaving;
};

/// Asks the leader to pass the lead on, and does not wait for the outcome.
struct HandOver {
  using Reply = Done;
  explicit HandOver(std::uint64_t member = 0) : to(member) {}

  std::uint64_t to;  ///< 0 lets the leader choose.
};

}  // namespace op
}  // namespace rookery
