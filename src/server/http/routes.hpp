#pragma once

#include "server/http/client.hpp"

namespace rookery::http {

/// Answers the client's current request. Every error that a request can cause becomes a response, not an exception.
Coroutine<Response> answer(Client& client);

// The handlers of the routes under /v1. `path` is the part of the URL's path after the route's name, or "/". A handler
// may throw HttpError or Exception.

// In nodes.cpp.
Coroutine<Response> read_node(Client& client, const std::string& path);
Coroutine<Response> put_node(Client& client, const std::string& path);
Coroutine<Response> create_node(Client& client, const std::string& path);
Coroutine<Response> delete_node(Client& client, const std::string& path);
Coroutine<Response> list_children(Client& client, const std::string& path);
Coroutine<Response> read_acl(Client& client, const std::string& path);
Coroutine<Response> put_acl(Client& client, const std::string& path);
Coroutine<Response> who_am_i(Client& client, const std::string& path);

// In changes.cpp.
Coroutine<Response> read_history(Client& client, const std::string& path);
Coroutine<Response> await_changes(Client& client, const std::string& path);
Coroutine<Response> stream_events(Client& client, const std::string& path);
/// Whether the request is for /v1/events and comes from a standard client of server-sent events, such as EventSource.
bool is_from_event_source(const Request& request);
/// Returns an event stream that has no events. It gives the reason in a comment, and tells the client when to
/// reconnect.
Response ask_to_reconnect(const HttpError& reason);

// In ensemble.cpp.
Coroutine<Response> show_status(Client& client, const std::string& path);
Coroutine<Response> list_sessions(Client& client, const std::string& path);
Coroutine<Response> expire_session(Client& client, const std::string& path);
Coroutine<Response> inspect_lock(Client& client, const std::string& path);
Coroutine<Response> list_watches(Client& client, const std::string& path);
Coroutine<Response> list_hot_paths(Client& client, const std::string& path);

}  // namespace rookery::http
