#pragma once

// The audit log: who did what to which node. A line never holds a node's data, a password or a digest of one.

#include <string_view>

#include "member/requests/client_session.hpp"
#include "member/state/batch.hpp"
#include "member/state/change.hpp"

namespace rookery::member {

/// Logs an action that is not about a node. If `client` is null, the server itself has acted.
void audit(const ClientSession* client, std::string_view operation, Error result = Error::ok);

/// Logs a request that was refused without going through the log, if its row in the table has an audit name.
void audit_refusal(const ClientSession& client, wire::OpCode op, std::string_view body, Error error);

/// Logs an operator's request to end `session`.
void audit_expiry(const ClientSession& client, SessionId session, Error result);

// These two log a command that this member proposed: one line for each change that it made, or one line for its
// failure.

void audit_change(const ClientSession* client, const state::Command& command, const state::Change& change);
void audit_outcome(const ClientSession* client, const state::Command& command, Error result, std::string_view reply);

}  // namespace rookery::member
