// The routes that read and write one node.

#include <fmt/format.h>

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <functional>
#include <limits>

#include "base/text.hpp"
#include "json/values.hpp"
#include "member/requests/bound_replies.hpp"
#include "server/http/limits.hpp"
#include "server/http/routes.hpp"
#include "server/http/sliced_json.hpp"

namespace rookery::http {
namespace {

constexpr std::int64_t default_children = 1'000;

// The ETags. Each holds a zxid, which never repeats, so a node that is deleted and created again gets a new ETag.
std::string data_tag(const Stat& stat) { return fmt::format("\"{}\"", to_int(stat.mzxid)); }
std::string children_tag(const Stat& stat) { return fmt::format("\"{}\"", to_int(stat.pzxid)); }
std::string acl_tag(const Stat& stat) { return fmt::format("\"{}.{}\"", to_int(stat.czxid), stat.aversion); }

/// Whether the value of an If-Match or If-None-Match header lists `tag`.
bool lists(std::string_view condition, std::string_view tag) {
  return std::ranges::any_of(split(condition, ','), [&](std::string_view listed) {
    // A proxy that compresses a response puts "W/" before its ETag.
    return listed == "*" || listed.substr(listed.starts_with("W/") ? 2 : 0) == tag;
  });
}

bool is_unchanged(const Request& request, std::string_view tag) {
  const std::string_view condition = request.header("If-None-Match");
  return !condition.empty() && lists(condition, tag);
}

Response not_modified(std::string_view tag) { return Response{304}.with("ETag", tag); }

Response at(Zxid zxid, Response response) {
  return std::move(response).with("Rookery-Zxid", fmt::format_int(to_int(zxid)).c_str());
}

template <class T>
Response failure_of(const Client& client, const Outcome<T>& read) {
  // A malformed path is refused before the member sees the request, so there is no zxid to report.
  if (read.error == Error::bad_arguments) throw Exception(read.error);
  return at(read.zxid, client.http_error_for(read.error).response());
}

/// Adds the fields with which every response about a node ends.
void describe(json::object& fields, std::string_view path, const Stat& stat, Zxid zxid) {
  fields["path"] = path;
  fields["stat"] = json::value_of(stat);
  fields["zxid"] = json::value_of(zxid);
}

Coroutine<Response> read_node_now(Client& client, const std::string& path) {
  Outcome<Node> read = co_await client.reader().call(op::Get(path));
  if (!read) co_return failure_of(client, read);
  const std::string tag = data_tag(read->stat);
  if (is_unchanged(client.request, tag)) co_return at(read.zxid, not_modified(tag));
  if (client.request.flag("raw"))
    co_return at(read.zxid, Response{200, bytes_type, std::move(read->data)}.with("ETag", tag));
  json::object fields;
  json::put_data(fields, "");
  describe(fields, path, read->stat, read.zxid);
  std::string text;
  co_await append_object(client, text, fields, read->data);
  co_return at(read.zxid, json_response(std::move(text)).with("ETag", tag));
}

Coroutine<Done> append_child(const PageOptions& options, Client& client, std::string& text, Page::Child& child) {
  const std::string data = std::exchange(child.data, {});
  json::object fields = json::value_of(child, options);
  co_return co_await append_object(client, text, fields, data);
}

Coroutine<Done> append_acl_entry(Client& client, std::string& text, const AclEntry& entry) {
  json::object fields = json::value_of(entry);
  co_return co_await append_object(client, text, fields);
}

Coroutine<Response> list_children_now(Client& client, const std::string& path) {
  const Request& request = client.request;
  const PageOptions options{
      static_cast<std::uint32_t>(request.number("limit", 1, limits::http_items).value_or(default_children)),
      request.flag("stat"), request.flag("data")};
  const bool has_tag = !options.with_stat && !options.with_data;

  // The parent is read before the page. So the ETag and the zxid are never newer than the page, and a client that
  // waits for changes after them misses none.
  const Outcome<std::optional<Stat>> parent = co_await client.reader().call(op::Exists(path));
  if (!parent) co_return failure_of(client, parent);
  if (!parent.payload) co_return at(parent.zxid, client.http_error_for(Error::no_node).response());
  const Stat stat = *parent.payload;
  const std::string tag = children_tag(stat);
  if (has_tag && is_unchanged(request, tag)) co_return at(parent.zxid, not_modified(tag));
  const op::ListPage list(path, std::string(request.text("after").value_or("")), options);
  Outcome<Page> page = co_await client.reader().call(list);
  if (!page) co_return failure_of(client, page);

  json::object fields;
  fields["children"] = nullptr;
  fields["more"] = page->more;
  describe(fields, path, stat, parent.zxid);
  const auto append = std::bind_front(append_child, options);
  std::string text = co_await with_array(client, fields, "children", page.payload.children, append);
  Response response = at(parent.zxid, json_response(std::move(text)));
  if (has_tag) co_return std::move(response).with("ETag", tag);
  co_return response;
}

std::string watch_data(std::string_view path) {
  return client::request_frame(wire::OpCode::exists, wire::ReadRequest{path, true});
}

/// This uses a persistent watch, because the only way to set a one-shot watch on children is to list all of them.
std::string watch_children(std::string_view path) {
  return client::request_frame(wire::OpCode::add_watch, wire::AddWatchRequest{path, wire::AddWatchMode::persistent});
}

/// Repeats `read` until its answer is not 304, or the request's `wait` is over. Between reads it alternately sets a
/// watch and waits for that watch, so no change is missed. Every answer is a fresh read, under the ACL of that moment.
Coroutine<Response> long_poll(Client& client, const std::string& path,
                              Coroutine<Response> (*read)(Client&, const std::string&),
                              std::string (*watch)(std::string_view)) {
  const Millis wait(client.request.number("wait", 0, limits::http_wait_ms).value_or(0));
  const Instant end = client.site.now() + wait;
  for (bool is_watching = false;; is_watching = !is_watching) {
    Response response = co_await read(client, path);
    if (response.status != 304 || client.site.now() >= end) co_return response;
    if (is_watching) {
      co_await client.await_event(end);
      co_await client.await_turn_to_convert();
    } else {
      const std::string request = watch(path);
      const Channel::Frame reply = co_await client.reader_to_watch().exchange(request);
      if (member::bound_of(reply.header.error)) throw Exception(reply.header.error);
    }
  }
}

/// The names of the fields that a body may have.
using Known = std::initializer_list<std::string_view>;
const Known put_fields{"data", "encoding", "acl"};
const Known post_fields{"data", "encoding", "acl", "mode", "ttl"};
const Known acl_fields{"acl"};

Coroutine<json::object> fields_in_body(Client& client, Known known) {
  if (client.request.body.empty()) co_return json::object();
  json::value body = co_await parse_json(client, without_byte_order_mark(client.request.body));
  if (!body.is_object()) {
    throw bad_request(fmt::format(
        R"(the body must be a JSON object such as {{"data": "text"}}, or else have the type {})", bytes_type));
  }
  for (const auto& field : body.get_object()) as_choice("each field of the body", field.key(), known);
  co_return std::move(body.get_object());
}

std::string_view text_in(const json::object& fields, std::string_view name, std::string_view otherwise) {
  const json::value* field = fields.if_contains(name);
  if (field == nullptr) return otherwise;
  if (!field->is_string()) throw bad_request(fmt::format("{} must be a string", name));
  return field->get_string();
}

Acl acl_in(const json::value* field) {
  std::optional<Acl> acl = field != nullptr ? json::parse_acl(*field) : std::nullopt;
  if (!acl)
    throw bad_request(R"(acl must be a list such as [{"scheme": "world", "id": "anyone", "permissions": "cdrwa"}])");
  return std::move(*acl);
}

op::Create creation_in(const json::object& fields, const std::string& path) {
  const std::string_view data = text_in(fields, "data", "");
  const bool is_base64 = as_choice("encoding", text_in(fields, "encoding", "utf8"), {"utf8", "base64"}) == 1;
  op::Create create(path, is_base64 ? from_base64("data", data) : std::string(data));
  if (const json::value* acl = fields.if_contains("acl")) create.acl = acl_in(acl);

  using enum CreateMode;
  create.mode = std::array{persistent, persistent_sequential, container, ttl, ttl_sequential}.at(
      as_choice("mode", text_in(fields, "mode", "persistent"),
                {"persistent", "persistent_sequential", "container", "ttl", "ttl_sequential"}));
  if (const json::value* time = fields.if_contains("ttl"))
    create.ttl = Millis(as_number("ttl", serialize(*time), 1, std::numeric_limits<std::int64_t>::max()));
  return create;
}

/// Also frees the request's body, because the write may have to wait for a long time. The result is never empty. It is
/// optional only because a Coroutine's value must have a default.
Coroutine<std::optional<op::Create>> take_creation(Client& client, const std::string& path, Known known) {
  std::optional<op::Create> create;
  if (client.request.has_type(bytes_type)) {
    create.emplace(path, std::move(client.request.body));
  } else {
    const json::object fields = co_await fields_in_body(client, known);
    create = creation_in(fields, path);
  }
  std::string().swap(client.request.body);
  client.gathered_bytes = create->data.size();
  co_return create;
}

Response written(std::string_view path, const Stat& stat, std::string_view tag, int status = 200) {
  return json_response(serialize(json::object{{"path", path}, {"stat", json::value_of(stat)}}), status)
      .with("ETag", tag);
}

Response created(const Created& node) { return written(node.path, node.stat, data_tag(node.stat), 201); }

/// The state in which a conditional write must find its node. A version alone would not tell the node from one that was
/// deleted and created again.
struct Expected {
  std::int32_t version = any_version;
  std::optional<Zxid> czxid;
};

Coroutine<Expected> expected_by_conditions(Client& client, const std::string& path, std::string (*tag_of)(const Stat&),
                                           std::int32_t Stat::* version) {
  const Request& request = client.request;
  if (!request.header("If-None-Match").empty())
    throw bad_request("the only If-None-Match of a write is *, alone, to create a node with PUT");
  const auto given = static_cast<std::int32_t>(
      request.number("version", std::numeric_limits<std::int32_t>::min(), std::numeric_limits<std::int32_t>::max())
          .value_or(any_version));
  const std::string_view condition = request.header("If-Match");
  if (condition.empty() || condition == "*") co_return Expected{given};

  co_await client.sync();
  const Outcome<std::optional<Stat>> found = co_await client.reader().call(op::Exists(path));
  if (found && !found.payload) throw Exception(Error::bad_version);
  const Stat stat = found->value_or(Stat{});
  if (!lists(condition, tag_of(stat)) || (given != any_version && given != stat.*version))
    throw Exception(Error::bad_version);
  co_return Expected{stat.*version, stat.czxid};
}

/// Throws unless a set, a delete or a change of an ACL has succeeded.
void check_write(const Request& request, Error error) {
  if (error == Error::unimplemented)
    throw HttpError(400, name_of(Error::unimplemented),
                    "If-Match with an ETag needs all members upgraded: use ?version");
  // With If-Match, a missing node means that the condition has failed.
  if (error == Error::no_node && !request.header("If-Match").empty()) throw Exception(Error::bad_version);
  if (error != Error::ok) throw Exception(error);
}

/// Sets the node's data, or creates the node if it is missing. Reading first avoids a failed write in the log. If
/// another client creates or deletes the node in between, the other kind of write is tried.
Coroutine<Response> set_or_create(Client& client, const op::Create& create) {
  constexpr int most_attempts = 4;
  const Outcome<std::optional<Stat>> found = co_await client.reader().call(op::Exists(create.path));
  bool exists = !found || found.payload.has_value();
  client.gathered_bytes = 2 * create.data.size();
  for (int attempt = 1;; ++attempt, exists = !exists) {
    if (exists) {
      const Outcome<Stat> set = co_await client.write(op::Set(create.path, create.data));
      if (set.error != Error::no_node || attempt == most_attempts)
        co_return written(create.path, set.value(), data_tag(set.value()));
    } else {
      const Outcome<Created> made = co_await client.write(create);
      if (made.error != Error::node_exists || attempt == most_attempts) co_return created(made.value());
    }
  }
}

}  // namespace

Coroutine<Response> read_node(Client& client, const std::string& path) {
  return long_poll(client, path, read_node_now, watch_data);
}

Coroutine<Response> list_children(Client& client, const std::string& path) {
  return long_poll(client, path, list_children_now, watch_children);
}

Coroutine<Response> read_acl(Client& client, const std::string& path) {
  const Outcome<NodeAcl> read = co_await client.reader().call(op::GetAcl(path));
  if (!read) co_return failure_of(client, read);
  const std::string tag = acl_tag(read->stat);
  if (is_unchanged(client.request, tag)) co_return at(read.zxid, not_modified(tag));
  json::object fields;
  fields["acl"] = nullptr;
  describe(fields, path, read->stat, read.zxid);
  std::string text = co_await with_array(client, fields, "acl", read.payload.acl, append_acl_entry);
  co_return at(read.zxid, json_response(std::move(text)).with("ETag", tag));
}

Coroutine<Response> put_node(Client& client, const std::string& path) {
  const Request& request = client.request;
  std::optional<op::Create> taken = co_await take_creation(client, path, put_fields);
  op::Create& create = *taken;
  const bool must_exist = !request.header("If-Match").empty() || request.text("version");
  const std::string_view unless = request.header("If-None-Match");
  if (!must_exist && unless.empty() && !create.acl) co_return co_await set_or_create(client, create);
  // A request with an ACL can only create a node, so that its data never lands in a node that has another ACL.
  if (!must_exist && (unless.empty() || unless == "*")) {
    const Outcome<Created> made = co_await client.write(create);
    if (made.error == Error::node_exists && !unless.empty()) throw Exception(Error::bad_version);
    co_return created(made.value());
  }
  if (create.acl) throw bad_request("acl is only for a new node; /v1/acl sets that of one that exists");
  const Expected expected = co_await expected_by_conditions(client, path, data_tag, &Stat::version);
  const op::Set operation(path, std::move(create.data), expected.version);
  const Outcome<Stat> set = co_await client.write_if(expected.czxid, operation);
  check_write(request, set.error);
  co_return written(path, set.payload, data_tag(set.payload));
}

Coroutine<Response> create_node(Client& client, const std::string& path) {
  const Request& request = client.request;
  // A form on another site cannot send these two types. That protects even a browser too old to send an Origin header.
  if (!request.has_type(json_type) && !request.has_type(bytes_type))
    throw HttpError(415, name_of(Error::bad_arguments),
                    fmt::format("Content-Type must be {} or {}", json_type, bytes_type));
  if (!request.header("If-Match").empty()) throw bad_request("POST only creates, so it takes no If-Match");
  const std::optional<op::Create> create = co_await take_creation(client, path, post_fields);
  const Outcome<Created> made = co_await client.write(*create);
  co_return created(made.value());
}

Coroutine<Response> delete_node(Client& client, const std::string& path) {
  const Expected expected = co_await expected_by_conditions(client, path, data_tag, &Stat::version);
  const op::Remove operation(path, expected.version);
  const Outcome<Done> removed = co_await client.write_if(expected.czxid, operation);
  check_write(client.request, removed.error);
  co_return Response{204};
}

Coroutine<Response> put_acl(Client& client, const std::string& path) {
  json::object fields = co_await fields_in_body(client, acl_fields);
  op::SetAcl operation(path, acl_in(fields.if_contains("acl")));
  fields.clear();  // The write may have to wait for a long time.
  client.gathered_bytes = 2 * client.request.body.size();
  const Expected expected = co_await expected_by_conditions(client, path, acl_tag, &Stat::aversion);
  operation.aversion = expected.version;
  const Outcome<Stat> set = co_await client.write_if(expected.czxid, operation);
  check_write(client.request, set.error);
  co_return written(path, set.payload, acl_tag(set.payload));
}

Coroutine<Response> who_am_i(Client& client, const std::string& /*path*/) {
  const op::WhoAmI question;
  const Outcome<std::vector<Identity>> known = co_await client.reader().call(question);
  json::object fields;
  json::array& identities = fields["identities"].emplace_array();
  for (const Identity& identity : known.value()) identities.push_back(json::value_of(identity));
  fields["super"] = client.is_super_user();
  co_return json_response(serialize(fields));
}

}  // namespace rookery::http
