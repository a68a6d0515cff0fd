#pragma once

// The requests that show or change the members. Their rows in wire/operations.def are the ROOKERY_ENSEMBLE rows.

#include <string>
#include <string_view>

#include "member/replica/replica.hpp"
#include "member/service.hpp"

namespace rookery::member {

struct EnsembleContext {
  const Service& service;
  replica::Replica& replica;
  replica::PeerNetwork& network;
};

/// What becomes of a request: either it is answered at once, or a reconfig command is proposed for it.
struct EnsembleDecision {
  Error error = Error::ok;
  std::string body;  ///< The body of the reply, or of the reconfig command.
  bool proposes_reconfig = false;
};

/// The caller must have checked the client's privilege.
EnsembleDecision decide_ensemble_request(const EnsembleContext& context, wire::OpCode op, std::string_view body);

/// The body of the reply to change_members.
std::string members_changed(Error error, std::string_view reason);

}  // namespace rookery::member
