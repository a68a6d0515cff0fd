#pragma once

// A connection's first frame, with which a client opens a session or resumes one.

#include <string_view>

#include "member/requests/proposals.hpp"

namespace rookery::member {

/// Only a member without a quorum serves read-only. One that is sick or behind sends its clients to the other members.
bool serves_read_only(const Service& service, const replica::Replica& replica);

/// Answers the handshake, or proposes the command that opens or resumes its session, or closes the connection. A client
/// whose connection is closed without a reply tries another server, and keeps its session.
void take_handshake(ClientSession& client, std::string_view frame, const Service& service, replica::Replica& replica,
                    Proposals& proposals, Host& host);

/// Answers the handshake once its command has been applied.
void finish_handshake(ClientSession& client, const state::Outcome& outcome, const Service& service);

}  // namespace rookery::member
