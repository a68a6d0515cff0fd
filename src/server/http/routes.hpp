#pragma once

#include "server/http/client.hpp"

namespace rookery::http {

/// Answers the client's current request. Every error that a request can cause becomes a response, not an exception.
Task<Response> answer(Client& client);

// The handlers of the routes under /v1. `path` is the part of the URL's path after the route's name, or "/". A handler
// may throw HttpError or Exception.

// In nodes.cpp.
Task<Response> read_node(Client& client, const std::string& path);
Task<Response> put_node(Client& client, const std::string& path);
Task<Response> create_node(Client& client, const std::string& path);
Task<Response> delete_node(Client& client, const std::string& path);
Task<Response> list_children(Client& client, const std::string& path);
Task<Response> read_acl(Client& client, const std::string& path);
Task<Response> put_acl(Client& client, const std::string& path);
Task<Response> who_am_i(Client& client, const std::string& path);

// In changes.cpp.
Task<Response> read_history(Client& client, const std::string& path);
Task<Response> await_changes(Client& client, const std::string& path);
Task<Response> stream_events(Client& client, const std::string& path);
/// Whether the request is for /v1/events and comes from a standard client of server-sent events, such as EventSource.
bool is_from_event_source(const Request& request);
/// Returns an event stream that has no events. It gives the reason in a comment, and tells the client when to
/// reconnect.
Response ask_to_reconnect(const HttpError& reason);

// In ensemble.cpp.
Task<Response> show_status(Client& client, const std::string& path);
Task<Response> list_sessions(Client& client, const std::string& path);
Task<Response> expire_session(Client& client, const std::string& path);
Task<Response> inspect_lock(Client& client, const std::string& path);
Task<Response> list_watches(Client& client, const std::string& path);
Task<Response> list_hot_paths(Client& client, const std::string& path);

}  // namespace rookery::http
