#pragma once

// reconfig, and Rookery's own requests about the members.

#include <string>
#include <string_view>

#include "member/replica/replica.hpp"
#include "member/service.hpp"

namespace rookery::member {

bool is_about_members(wire::OpCode op);

struct Verdict {
  Error error = Error::ok;
  std::string body;
  bool is_command = false;  ///< `body` is that of a reconfig for the log, and not of the reply.
};

Verdict consider(wire::OpCode op, std::string_view body, const state::Caller& caller, const Service& service,
                 replica::Replica& replica, replica::PeerNetwork& network);

/// The body of the reply to change_members.
std::string members_changed(Error error, std::string_view reason);

}  // namespace rookery::member
