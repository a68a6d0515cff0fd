// The routes that inspect the whole ensemble: its members, sessions, locks and watches.

#include <boost/json/serialize.hpp>

#include "json/inspect.hpp"
#include "server/http/limits.hpp"
#include "server/http/routes.hpp"

namespace rookery::http {
namespace {

template <class Op>
Coroutine<Response> ask(Client& client, Op question) {
  const Outcome<typename Op::Reply> answer = co_await client.reader().call(question);
  co_return json_response(serialize(json::value_of(answer.value())));
}

std::uint32_t limit_in(const Request& request) {
  return static_cast<std::uint32_t>(request.number("limit", 1, limits::http_items).value_or(0));
}

SessionId session_in(std::string_view text) {
  const std::optional<SessionId> session = parse_session_id(text);
  if (!session) throw bad_request("a session's id is a number such as 0x100a3f2c4e80001");
  return *session;
}

}  // namespace

Coroutine<Response> show_status(Client& client, const std::string& /*path*/) { return ask(client, op::ListMembers()); }

Coroutine<Response> list_sessions(Client& client, const std::string& /*path*/) {
  const std::optional<std::string_view> after = client.request.text("after");
  return ask(client, op::ListSessions(after ? session_in(*after) : SessionId{}, limit_in(client.request)));
}

Coroutine<Response> expire_session(Client& client, const std::string& path) {
  const op::ExpireSession expiry(session_in(std::string_view(path).substr(1)));
  const Outcome<Done> outcome = co_await client.reader().call(expiry);
  outcome.check();
  co_return Response{204};
}

Coroutine<Response> inspect_lock(Client& client, const std::string& path) {
  return ask(client, op::InspectLock(path, limit_in(client.request)));
}

Coroutine<Response> list_watches(Client& client, const std::string& path) {
  const Request& request = client.request;
  return ask(client, op::ListWatches(path, std::string(request.text("after").value_or("")), limit_in(request)));
}

Coroutine<Response> list_hot_paths(Client& client, const std::string& /*path*/) {
  return ask(client, op::ListHotPaths(limit_in(client.request)));
}

}  // namespace rookery::http
