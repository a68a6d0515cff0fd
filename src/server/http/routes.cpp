#include "server/http/routes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/utf8.hpp"
#include "rookery/path.hpp"
#include "server/admin/commands.hpp"
#include "server/admin/metrics.hpp"
#include "server/http/guards.hpp"
#include "server/http/page/page.hpp"

namespace rookery::http {
namespace {

constexpr std::string_view text_type = "text/plain; charset=utf-8";
constexpr std::string_view metrics_type = "text/plain; version=0.0.4; charset=utf-8";
constexpr std::string_view page_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'";

struct Route {
  std::string_view method;
  std::string_view name;  ///< The part after /v1. If it ends in a slash, a node's path follows.
  Coroutine<Response> (*answer)(Client&, const std::string&);
  std::string_view parameters;  ///< The allowed query parameters, separated by spaces.
  bool needs_super_user = false;

  /// Returns the part of `path` after this route's name, or nullopt if `path` does not match the route.
  std::optional<std::string_view> rest_of(std::string_view path) const {
    if (!name.ends_with('/')) return path == name ? std::optional("/") : std::nullopt;
    if (path == name.substr(0, name.size() - 1)) return "/";
    return path.starts_with(name) ? std::optional(path.substr(name.size() - 1)) : std::nullopt;
  }
};

constexpr std::array routes = std::to_array<Route>({
    {"GET", "/nodes/", read_node, "raw wait"},
    {"PUT", "/nodes/", put_node, "version"},
    {"POST", "/nodes/", create_node},
    {"DELETE", "/nodes/", delete_node, "version"},
    {"GET", "/children/", list_children, "after limit stat data wait"},
    {"GET", "/acl/", read_acl},
    {"PUT", "/acl/", put_acl, "version"},
    {"GET", "/history/", read_history, "after scope limit data"},
    {"GET", "/changes/", await_changes, "after scope limit data wait"},
    {"GET", "/events/", stream_events, "after contents scope delivery window data"},
    {"GET", "/whoami", who_am_i},
    {"GET", "/status", show_status, "", true},
    {"GET", "/sessions", list_sessions, "after limit", true},
    {"DELETE", "/sessions/", expire_session, "", true},
    {"GET", "/locks/", inspect_lock, "limit", true},
    {"GET", "/watches/", list_watches, "after limit", true},
    {"GET", "/top", list_hot_paths, "limit", true},
});

HttpError not_found() { return {404, "NotFound", "there is no such route; nodes are under /v1/nodes/"}; }

Response wrong_method(std::string_view allowed) {
  return HttpError(405, "MethodNotAllowed", fmt::format("this route takes {}", allowed))
      .response()
      .with("Allow", allowed);
}

/// Rejects unknown parameters. Otherwise a misspelt `version` would silently make a write unconditional.
void check_parameters(const Route& route, const Request& request) {
  if (request.parameters.empty()) return;
  std::vector<std::string_view> known = split(route.parameters, ' ');
  std::erase(known, "");
  if (request.is_read()) known.insert(known.end(), {"sync", "read_only"});
  for (const auto& [name, value] : request.parameters) {
    if (std::ranges::count(known, name) > 0) continue;
    throw bad_request(fmt::format("the parameter {} is unknown; this route takes: {}", in_quotes(name),
                                  known.empty() ? "none" : fmt::to_string(fmt::join(known, ", "))));
  }
}

/// Rejects an empty If-Match or If-None-Match. Otherwise an unset variable in a script would silently make a write
/// unconditional.
void check_conditions(const Request& request) {
  if (request.is_read()) return;
  for (const auto& [name, value] : request.headers) {
    if (value.empty() && (equal_ignoring_case(name, "If-Match") || equal_ignoring_case(name, "If-None-Match")))
      throw bad_request(fmt::format("{} is empty", name));
  }
}

/// Only the super user may use the ensemble's routes. By default, only the super user may reach nodes from another
/// machine. That protects operators who expose this port for probes and metrics, as ZooKeeper's admin port serves no
/// nodes.
void check_access(const Route& route, const Client& client) {
  if (client.is_super_user()) return;
  const int status = client.request.header("Authorization").empty() ? 401 : 403;
  if (route.needs_super_user)
    throw HttpError(status, name_of(Error::no_auth), "this needs the admin token or the super user");
  if (is_remote(client.peer, client.request) && !client.site.config.http.allows_remote_node_access) {
    throw HttpError(status, "RemoteAccessDenied",
                    "from another machine or through a proxy, nodes need the admin token or the super user, unless "
                    "admin.allowRemoteNodeAccess=true is in zoo.cfg");
  }
}

Coroutine<Response> run_route(const Route& route, Client& client, std::string_view rest) {
  const std::string path(rest);
  check_parameters(route, client.request);
  check_conditions(client.request);
  co_await client.log_in();
  check_access(route, client);
  if (client.request.flag("sync")) co_await client.sync();
  co_await client.await_turn_to_convert();
  co_return co_await route.answer(client, path);
}

Coroutine<Response> answer_api(Client& client, std::string_view path) {
  const std::string_view method = client.request.is_read() ? "GET" : std::string_view(client.request.method);
  std::vector<std::string_view> allowed;
  for (const Route& route : routes) {
    const std::optional<std::string_view> rest = route.rest_of(path);
    if (rest && route.method == method) co_return co_await run_route(route, client, *rest);
    if (rest) allowed.push_back(route.method);
  }
  if (allowed.empty()) throw not_found();
  co_return wrong_method(fmt::to_string(fmt::join(allowed, ", ")));
}

/// Whether the request logs in as the super user. This is for routes that are open to everyone, so a failed login is
/// treated as no login and not as an error.
Coroutine<bool> proves_super_user(Client& client) {
  if (client.request.header("Authorization").empty() && client.peer.certified_subject.empty()) co_return false;
  try {
    co_await client.log_in();
    co_return client.is_super_user();
  } catch (const std::runtime_error&) {
    co_return false;
  }
}

Coroutine<Response> answer_command(Client& client, std::string_view name) {
  const bool is_super_user = co_await proves_super_user(client);
  if (is_super_user) co_await client.await_turn_to_convert();
  const std::unique_ptr<member::WordAnswer> answer = admin::answer_command(client.site.view(), name, is_super_user);
  if (!answer) throw HttpError(404, "NotFound", "the commands are ruok, monitor, stats, server_stats and leader");
  std::string text;
  while (!answer->write_slice(text)) co_await client.pause_if_due();
  co_return json_response(std::move(text));
}

/// The routes that need no login.
Response answer_public(const Site& site, std::string_view path) {
  if (path == "/healthz") return {200, text_type, "ok\n"};
  if (path == "/readyz") {
    if (site.member->is_ready()) return {200, text_type, "ok\n"};
    return {503, text_type, describe(site.member->condition()) + '\n'};
  }
  if (path == "/metrics") return {200, metrics_type, admin::metrics_text(site.view())};
  const std::optional<Asset> asset = find_asset(path);
  if (!asset) throw not_found();
  return Response{200, asset->type, std::string(asset->body)}
      .with("Content-Security-Policy", page_policy)
      .with("Cross-Origin-Opener-Policy", "same-origin")
      .with("Referrer-Policy", "same-origin");
}

/// An EventSource gives up for good after a 503, but reconnects when a stream ends. So it gets an empty stream instead.
Response error_response(const Request& request, const HttpError& error) {
  return error.status() == 503 && is_from_event_source(request) ? ask_to_reconnect(error) : error.response();
}

}  // namespace

Coroutine<Response> answer(Client& client) {
  try {
    const config::HttpSettings& settings = client.site.config.http;
    if (settings.requires_tls && !client.peer.is_encrypted) throw forbidden("this port serves only HTTPS");
    require_own_origin(client.site, client.peer, client.request);

    constexpr std::string_view api = "/v1";
    const std::string_view path = client.request.path;
    if (path.starts_with(api)) co_return co_await answer_api(client, path.substr(api.size()));
    if (!client.request.is_read()) co_return wrong_method("GET");
    if (parent_of(path) == settings.command_path) co_return co_await answer_command(client, base_name(path));
    co_return answer_public(client.site, path);
  } catch (const HttpError& error) {
    co_return error_response(client.request, error);
  } catch (const Exception& failure) {
    co_return error_response(client.request, client.http_error_for(failure.error()));
  }
}

}  // namespace rookery::http
