#include "server/http/response.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/beast/http/status.hpp>
#include <boost/json/serialize.hpp>

#include "json/values.hpp"

namespace rookery::http {
namespace {

struct Meaning {
  Error error;
  int status;
  const char* message;
  /// The error name in the response. Programs test the name, so Rookery's own limits share the name of a more general
  /// error and differ only in the message.
  Error shown_as = error;
};

constexpr std::array meanings = std::to_array<Meaning>({
    {Error::bad_arguments, 400, "the path is malformed or reserved, or the arguments do not fit together"},
    {Error::invalid_acl, 400, "the ACL is empty, or has an unknown scheme or a malformed id"},
    {Error::unimplemented, 400, "this is switched off; nodes with a time to live need extendedTypesEnabled"},
    {Error::auth_failed, 401, "the login has failed; a token must be this member's admin.token"},
    {Error::session_closed_require_auth, 401, "this server requires a login that the request lacks"},
    {Error::no_auth, 403, "the ACL does not allow this"},
    {Error::no_node, 404, "there is no such node, or it has no parent"},
    {Error::unknown_session, 404, "there is no such session"},
    {Error::node_exists, 409, "the node exists"},
    {Error::not_empty, 409, "the node has children"},
    {Error::no_children_for_ephemerals, 409, "the parent is ephemeral"},
    {Error::compacted, 410, "the history does not hold every change after that zxid: read the nodes again"},
    {Error::bad_version, 412, "the node does not meet the request's condition"},
    {Error::request_too_large, 413, "the request is above jute.maxbuffer"},
    {Error::not_read_only, 503, "this member has no quorum, and only reads"},
    {Error::connection_loss, 503,
     "the member has lost its quorum, stepped aside, or reached a bound: its log says which; nothing was written"},
    {Error::session_expired, 503, "the session for this connection's writes has expired; nothing was written"},
    {Error::request_timeout, 504, "the ensemble did not get to this in time: it may yet take effect"},
    {Error::outcome_unknown, 504, "the write was on its way when the member lost touch: it may take effect or not"},
    {Error::quota_exceeded, 507, "a quota does not allow this"},
    {Error::tree_full, 507, "the tree has no room for this within maxTreeBytes", Error::quota_exceeded},
    {Error::sequence_exhausted, 507, "the parent has no sequence numbers left", Error::quota_exceeded},
    {Error::watches_full, 507, "this member's watches have reached maxWatchBytes", Error::quota_exceeded},
    {Error::connection_watches_full, 507, "this watch is above maxConnectionWatchBytes", Error::quota_exceeded},
    {Error::acl_too_large, 400, "the ACL is larger than 1 MiB", Error::invalid_acl},
    {Error::reply_refused, 507, "the answer would be larger than maxReplyBytes", Error::reply_too_large},
    {Error::reply_too_large, 507, "the next transaction is too large for one answer: use /v1/events"},
    // Must be last: it is also used for every error that is not listed.
    {Error::system_error, 500, "the member could not answer"},
});

const Meaning& meaning_of(Error error) {
  return *std::ranges::find(meanings.begin(), meanings.end() - 1, error, &Meaning::error);
}

/// These tell browsers not to cache a response, guess its type, or embed it in a page of another origin.
constexpr std::string_view common_headers =
    "Cache-Control: no-store\r\n"
    "X-Content-Type-Options: nosniff\r\n"
    "X-Frame-Options: DENY\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n";

std::string_view shown_name(Error error) {
  const Meaning& meaning = meaning_of(error);
  return name_of(meaning.error == error ? meaning.shown_as : error);
}

}  // namespace

Response&& Response::with(std::string_view name, std::string_view value) && {
  headers.append(name).append(": ").append(value).append("\r\n");
  return std::move(*this);
}

HttpError::HttpError(Error error, bool has_login)
    : HttpError(error == Error::no_auth && !has_login ? 401 : meaning_of(error).status, shown_name(error),
                meaning_of(error).message) {}

Response HttpError::response() const {
  Response response = json_response(serialize(json::error_of(name_, what())), status_);
  // The challenge is never Basic. A browser would prompt for the password, and then attach it to requests from any
  // page.
  if (status_ == 401) return std::move(response).with("WWW-Authenticate", "Bearer");
  return response;
}

void write_head(Buffer& out, const Response& response, std::optional<std::size_t> length, bool keeps_alive) {
  namespace beast = boost::beast::http;
  fmt::memory_buffer head;
  const auto add = fmt::appender(head);
  const std::string_view reason = beast::obsolete_reason(beast::int_to_status(response.status));
  fmt::format_to(add, "HTTP/1.1 {} {}\r\n", response.status, reason);
  if (!response.type.empty()) fmt::format_to(add, "Content-Type: {}\r\n", response.type);
  if (length && response.status != 204 && response.status != 304)
    fmt::format_to(add, "Content-Length: {}\r\n", *length);
  fmt::format_to(add, "{}{}Connection: {}\r\n\r\n", response.headers, common_headers,
                 keeps_alive ? "keep-alive" : "close");
  out.append({head.data(), head.size()});
}

}  // namespace rookery::http
