#pragma once

// Inside the member each bound has an Error of its own. Those codes must not reach a stock client: kazoo 2.8's
// connection thread dies of any code that it does not know, and it does not even know QuotaExceeded.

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

/// If the request, or a part of the multi, has failed at a bound: notes that, and returns the reply to send in place
/// of `error` and `body`. It has a code that every client knows. For a client that knows Rookery's extensions, it
/// ends with the exact code.
std::optional<BoundReply> reply_at_bound(Service& service, const ClientSession& connection, wire::OpCode op,
                                         Error error, std::string_view body = {});

}  // namespace rookery::member
