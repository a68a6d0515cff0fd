// The routes that inspect the whole ensemble: its members, sessions, locks and watches.

#include <boost/json/serialize.hpp>
#include <vector>

#include "json/inspect.hpp"
#include "server/http/limits.hpp"
#include "server/http/routes.hpp"
#include "server/http/sliced_json.hpp"

namespace rookery::http {
namespace {

template <class Op>
Coroutine<Response> ask(Client& client, Op question) {
  const Outcome<typename Op::Reply> answer = co_await client.reader().call(question);
  co_return json_response(serialize(json::value_of(answer.value())));
}

/// For an answer with a list that may have thousands of items. `list` is the field that holds the list, and `key` is
/// that field's name in JSON. The answer is converted to JSON many times, each time with only a few of the items.
template <class Op, class Item>
Coroutine<Response> ask_for_list(Client& client, Op question, std::vector<Item> Op::Reply::* list,
                                 std::string_view key) {
  constexpr std::size_t items_at_once = 16;
  Outcome<typename Op::Reply> answer = co_await client.reader().call(question);
  answer.check();
  std::vector<Item>& few = answer.payload.*list;
  std::vector<Item> all;
  all.swap(few);
  const JsonAround around(json::value_of(answer.payload), key);
  std::string text = around.before + '[';
  for (std::size_t next = 0; next < all.size();) {
    if (next > 0) text += ',';
    for (few.clear(); few.size() < items_at_once && next < all.size(); ++next) few.push_back(std::move(all[next]));
    const std::string array = serialize(json::value_of(answer.payload).at(key));
    text.append(array, 1, array.size() - 2);
    co_await client.pause_if_due();
  }
  text += ']' + around.after;
  co_return json_response(std::move(text));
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
  const op::ListSessions question(after ? session_in(*after) : SessionId{}, limit_in(client.request));
  return ask_for_list(client, question, &SessionList::sessions, "sessions");
}

Coroutine<Response> expire_session(Client& client, const std::string& path) {
  const op::ExpireSession expiry(session_in(std::string_view(path).substr(1)));
  const Outcome<Done> outcome = co_await client.reader().call(expiry);
  outcome.check();
  co_return Response{204};
}

Coroutine<Response> inspect_lock(Client& client, const std::string& path) {
  return ask_for_list(client, op::InspectLock(path, limit_in(client.request)), &LockQueue::contenders, "contenders");
}

Coroutine<Response> list_watches(Client& client, const std::string& path) {
  const Request& request = client.request;
  const op::ListWatches question(path, std::string(request.text("after").value_or("")), limit_in(request));
  return ask_for_list(client, question, &WatchList::watches, "watches");
}

Coroutine<Response> list_hot_paths(Client& client, const std::string& /*path*/) {
  return ask(client, op::ListHotPaths(limit_in(client.request)));
}

}  // namespace rookery::http
