#pragma once

// Inside the member, each of Rookery's own bounds has its own Error. Those codes must not reach a stock client. For
// example, the connection thread of kazoo 2.8 dies on any code that it does not know, and that includes QuotaExceeded.

#include <optional>
#include <string>
#include <string_view>

#include "member/bounds.hpp"
#include "member/requests/client_session.hpp"
#include "member/service.hpp"

namespace rookery::member {

/// Null unless `error` says that one of Rookery's own bounds is reached.
std::optional<Bound> bound_of(Error error);

struct BoundReply {
  Error error = Error::ok;
  std::string body;
};

/// Returns null unless the request, or a part of the multi, has failed at a bound. Otherwise it counts the refusal, and
/// returns the reply to send in place of `error` and `body`. That reply has a code that every client knows. If the
/// client knows Rookery's extensions, the exact code is appended to the reply's body.
std::optional<BoundReply> reply_at_bound(Service& service, const ClientSession& client, wire::OpCode op, Error error,
                                         std::string_view body = {});

}  // namespace rookery::member
