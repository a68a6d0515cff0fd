#pragma once

// The requests that a member answers from its own state. Their rows in wire/operations.def are the ROOKERY_READ rows.

#include <cstddef>
#include <string_view>

#include "member/requests/client_session.hpp"
#include "member/service.hpp"
#include "wire/records.hpp"

namespace rookery::member {

/// Appends the whole reply to the client's output, and sets the read's watch in the same step.
void answer_read(Service& service, ClientSession& client, wire::RequestHeader header, std::string_view body);

/// Estimates how many bytes the reply would have now. For a search, it counts the bytes that would be looked through.
std::size_t estimate_read(const Service& service, const watch::Watcher& watcher, wire::OpCode op,
                          std::string_view body);

/// Whether the body of an open_stream asks to start at a zxid that this member has not reached yet.
bool starts_ahead(const Service& service, std::string_view body);

}  // namespace rookery::member
