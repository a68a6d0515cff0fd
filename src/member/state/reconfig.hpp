#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/roster.hpp"
#include "rookery/error.hpp"
#include "rookery/types.hpp"

namespace rookery::state {

/// A reconfig request as it stands in the log. The first four fields are the client's. The member that received the
/// request adds the others, so that all members decide alike.
struct Reconfig {
  std::string joining;
  std::string leaving;
  std::string new_members;
  std::int64_t expected_version = -1;
  bool needs_client_ports = false;
  std::uint32_t least_voters = 1;
  std::vector<MemberId> reachable;  ///< The members that were reachable and able to sync their logs at the time.

  std::string encode() const;
  static Reconfig decode(std::string_view body);
};

/// Why a reconfig was refused. `error` is `ok` if it was accepted.
struct ReconfigRefusal {
  Error error = Error::ok;
  std::string_view reason;  ///< Points at a string literal, so it never dangles.
};

/// Applies `change` to `roster`, whose version is `version`. `origin` is the member that received the request. After a
/// refusal `roster` may be partly changed, so pass a copy.
ReconfigRefusal change_roster(Roster& roster, Zxid version, const Reconfig& change, MemberId origin);

}  // namespace rookery::state
