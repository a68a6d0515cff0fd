#pragma once

#include <cstddef>
#include <string_view>

#include "member/requests/client_session.hpp"
#include "member/service.hpp"
#include "wire/records.hpp"

namespace rookery::member {

/// Whether `answer_read` takes this opcode.
bool is_read(wire::OpCode op);

/// Answers a request that needs no log entry, and sets its watch in the same step.
void answer_read(Service& service, ClientSession& connection, wire::RequestHeader header, std::string_view body);

/// Whether the body of an open_stream asks for a zxid that this member has not reached.
bool starts_ahead(const Service& service, std::string_view body);

/// Whether it can take long and still have a small reply, so that the bound on replies does not pace it.
bool may_be_slow(wire::OpCode op);

/// About how large its reply would be now, or how much it would have to look through.
std::size_t estimate_read(const Service& service, const watch::Watcher& watcher, wire::OpCode op,
                          std::string_view body);

}  // namespace rookery::member
