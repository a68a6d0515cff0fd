#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/roster.hpp"
#include "rookery/error.hpp"
#include "rookery/types.hpp"

namespace rookery::state {

/// A request to change the roster, with what the member that took it knew of the others.
struct Reconfig {
  std::string joining;
  std::string leaving;
  std::string new_members;
  std::int64_t expected_version = -1;
  bool needs_client_ports = false;
  std::uint32_t least_voters = 1;
  std::vector<MemberId> reachable;

  std::string encode() const;
  static Reconfig decode(std::string_view body);
};

struct ReconfigRefusal {
  Error error = Error::ok;
  std::string_view reason;  ///< A literal.
};

/// Makes the change to `roster`, or leaves it in any state and says why not. `origin` is the member that took it.
ReconfigRefusal change_roster(Roster& roster, Zxid version, const Reconfig& change, MemberId origin);

}  // namespace rookery::state
