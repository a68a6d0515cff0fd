#pragma once

// The audit log: who did what to which node. A line never holds a node's data, a password or a digest of one.

#include <span>
#include <string_view>

#include "member/requests/client_session.hpp"
#include "member/state/batch.hpp"
#include "member/state/change.hpp"

namespace rookery::member {

/// An action that is about no node. Without a connection it is the server's own.
void audit(const ClientSession* connection, std::string_view operation, Error result = Error::ok);

/// An order to end a session, which is zero if the order was refused unread.
void audit_expiry(const ClientSession& connection, SessionId session, Error result);

/// A command that this member proposed: a line for each change, or one for its failure.
void audit(const ClientSession* connection, const state::Command& command, Error result, std::string_view reply,
           std::span<const state::Change> changes);

}  // namespace rookery::member
