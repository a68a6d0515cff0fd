#include "member/requests/reads.hpp"

#include <algorithm>
#include <array>

#include "member/requests/bound_replies.hpp"
#include "member/requests/extensions.hpp"
#include "wire/body.hpp"
#include "wire/multi.hpp"
#include "wire/operations.hpp"

namespace rookery::member {
namespace reads {
namespace {

using state::Node;
using wire::OpCode;

// These two are expanded from the table, after the functions that its rows name. Both read the body from `body`, and
// fail that reader if the body is malformed.
Error run(const ReadContext& context, OpCode op, wire::Reader& body);
std::size_t cost_of(const CostContext& context, OpCode op, wire::Reader& body);

// Costs.

/// Enough for a reply's header and a Stat.
constexpr std::size_t small_reply_bytes = 128;

template <class Body>
std::size_t small_reply(const CostContext& /*context*/, const Body& /*request*/) {
  return small_reply_bytes;
}

std::size_t data_reply(const CostContext& context, const wire::ReadRequest& request) {
  const Node* node = context.tree.find(request.path);
  return small_reply_bytes + (node != nullptr ? node->data.size() : 0);
}

std::size_t children_reply(const CostContext& context, const wire::ReadRequest& request) {
  const Node* node = context.tree.find(request.path);
  return small_reply_bytes + (node != nullptr ? child_names_bytes(*node) : 0);
}

std::size_t acl_reply(const CostContext& context, std::string_view path) {
  const Node* node = context.tree.find(path);
  return small_reply_bytes + (node != nullptr ? node->acl->encoded.size() : 0);
}

std::size_t ephemerals_reply(const CostContext& context, std::string_view /*prefix*/) {
  return small_reply_bytes * (1 + context.tree.ephemerals_of(context.caller.session).size());
}

std::size_t identities_reply(const CostContext& context, wire::NoBody /*request*/) {
  return small_reply_bytes + wire::encoded_size(context.caller.identities);
}

/// The sum of the costs of a multi_read's parts, or null if the request is malformed.
std::optional<std::size_t> cost_of_parts(const CostContext& context, std::string_view request) {
  std::size_t bytes = 0;
  const bool is_well_formed = wire::for_each_part(request, [&](OpCode op, wire::Reader& body) {
    const wire::Operation& part = wire::describe(op);
    if (part.kind != wire::Kind::read || part.use == wire::Use::alone) return body.fail();
    bytes += cost_of(context, op, body);
  });
  return is_well_formed ? std::optional(bytes) : std::nullopt;
}

std::size_t multi_read_reply(const CostContext& context, wire::Raw request) {
  return small_reply_bytes + cost_of_parts(context, request.bytes).value_or(0);
}

// Handlers.

Error ping(const ReadContext& /*context*/, wire::NoBody /*request*/) { return Error::ok; }

/// The node at wire::extensions_path is not in the tree, so that no listing, copy or export picks it up.
std::string extensions_data(const ReadContext& context) {
  return wire::extension_names(context.service.machine.active_behaviour());
}

Stat extensions_stat(std::string_view data) { return {.data_length = static_cast<std::int32_t>(data.size())}; }

Error watch_if_asked(const ReadContext& context, const wire::ReadRequest& request, watch::Kinds kinds) {
  return request.watch ? context.set_watch(request.path, kinds) : Error::ok;
}

Error exists(const ReadContext& context, const wire::ReadRequest& request) {
  auto node = context.find_permitted(request.path);
  if (node.error() == Error::no_auth) return node.error();
  if (!node && request.path.find('\0') != std::string_view::npos) return Error::bad_arguments;
  // Unlike the other reads, exists also sets its watch on a missing node.
  if (const Error error = watch_if_asked(context, request, watch::kind::data); error != Error::ok) return error;
  if (!node && request.path != wire::extensions_path) return Error::no_node;
  wire::write(context.out, node ? (*node)->stat() : extensions_stat(extensions_data(context)));
  return Error::ok;
}

Error get_extensions(const ReadContext& context) {
  context.watcher.knows_extensions = true;
  const std::string data = extensions_data(context);
  wire::write(context.out, wire::DataReply{data, extensions_stat(data)});
  return Error::ok;
}

Error get_data(const ReadContext& context, const wire::ReadRequest& request) {
  auto node = context.find_permitted(request.path);
  if (!node) return request.path == wire::extensions_path ? get_extensions(context) : node.error();
  if (const Error error = watch_if_asked(context, request, watch::kind::data); error != Error::ok) return error;
  wire::write(context.out, wire::DataReply{(*node)->data.bytes(), (*node)->stat()});
  return Error::ok;
}

/// Appends the names of the node's children to the reply, and returns the node.
Result<const Node*> list_children(const ReadContext& context, const wire::ReadRequest& request) {
  auto found = context.find_permitted(request.path);
  if (!found) return found;
  const Node& node = **found;
  const std::size_t names_bytes = child_names_bytes(node);
  if (names_bytes > context.service.settings.max_reply_bytes) return Error::reply_refused;
  if (const Error error = watch_if_asked(context, request, watch::kind::children); error != Error::ok) return error;

  // The reserve includes a Stat, so that appending one does not copy a long list.
  context.out.reserve(names_bytes + small_reply_bytes);
  char* next = context.out.extend(sizeof(std::int32_t) + names_bytes);
  next = wire::fill(next, static_cast<std::int32_t>(node.child_count()));
  if (node.family) {
    for (const Node* child : node.family->children) next = wire::fill(next, child->name());
  }
  return found;
}

Error get_children(const ReadContext& context, const wire::ReadRequest& request) {
  return list_children(context, request).error();
}

Error get_children2(const ReadContext& context, const wire::ReadRequest& request) {
  auto node = list_children(context, request);
  if (node) wire::write(context.out, (*node)->stat());
  return node.error();
}

/// Each part succeeds or fails on its own.
Error multi_read(const ReadContext& context, wire::Raw request) {
  const auto bytes = cost_of_parts({context.service.machine.tree(), context.watcher.caller}, request.bytes);
  if (!bytes) return Error::marshalling_error;
  if (*bytes > context.service.settings.max_reply_bytes) return Error::reply_refused;
  context.out.reserve(*bytes);
  const ReadContext part_context{.service = context.service, .watcher = context.watcher, .sets_watches = false};
  wire::for_each_part(request.bytes, [&](OpCode op, wire::Reader& body) {
    const std::size_t start = context.out.size();
    wire::write(context.out, wire::MultiHeader{wire::describe(op).result_type, false, Error::ok});
    const Error error = run(part_context, op, body);
    if (error == Error::ok) return;
    context.out.truncate(start);
    wire::write_error_part(context.out, error);
  });
  wire::write(context.out, wire::end_of_multi);
  return Error::ok;
}

/// The user of a digest id, as ZooKeeper shows it. If the credentials had no colon, the result is the password, so it
/// must never be logged.
std::string_view digest_user_as_given(std::string_view id) { return id.substr(0, id.find(':')); }

Error get_acl(const ReadContext& context, std::string_view path) {
  auto node = context.find_permitted(path, permission::read | permission::admin);
  if (!node) return node.error();
  const state::SharedAcl& stored = *(*node)->acl;
  auto acl = wire::Reader(stored.encoded).read<Acl>();
  // As in ZooKeeper, only a client with ADMIN sees the hashes of passwords.
  if (!stored.permits(context.watcher.caller, permission::admin)) {
    for (AclEntry& entry : acl) {
      if (entry.who.scheme == "digest") entry.who.id = std::string(digest_user_as_given(entry.who.id)) + ":x";
    }
  }
  wire::write(context.out, acl, (*node)->stat());
  return Error::ok;
}

Error get_all_children_number(const ReadContext& context, std::string_view path) {
  auto node = context.find_permitted(path);
  if (!node) return node.error();
  wire::write(context.out, static_cast<std::int32_t>((*node)->family ? (*node)->family->descendants : 0));
  return Error::ok;
}

/// ZooKeeper returns all ephemerals if the prefix is "" or "/" once Java's String.trim has removed its white space.
bool selects_all_ephemerals(std::string_view prefix) {
  const auto is_blank_or_slash = [](unsigned char character) { return character <= ' ' || character == '/'; };
  return std::ranges::all_of(prefix, is_blank_or_slash) && std::ranges::count(prefix, '/') <= 1;
}

Error get_ephemerals(const ReadContext& context, std::string_view prefix) {
  if (selects_all_ephemerals(prefix)) prefix = "";
  std::vector<std::string> paths;
  std::size_t bytes = 0;
  for (const auto& [id, node] : context.service.machine.tree().ephemerals_of(context.watcher.caller.session)) {
    std::string path = node->path();
    if (!path.starts_with(prefix)) continue;
    bytes += wire::encoded_size(path);
    if (bytes > context.service.settings.max_reply_bytes) return Error::reply_refused;
    paths.push_back(std::move(path));
  }
  wire::write(context.out, paths);
  return Error::ok;
}

Error who_am_i(const ReadContext& context, wire::NoBody /*request*/) {
  std::vector<Identity> shown = context.watcher.caller.identities;
  for (Identity& identity : shown) {
    if (identity.scheme == "digest") identity.id.resize(digest_user_as_given(identity.id).size());
  }
  wire::write(context.out, shown);
  return Error::ok;
}

Error add_watch(const ReadContext& context, const wire::AddWatchRequest& request) {
  const bool is_recursive = request.mode == wire::AddWatchMode::recursive;
  if (!is_recursive && request.mode != wire::AddWatchMode::persistent) return Error::marshalling_error;
  wire::write(context.out, Error::ok);
  return context.set_watch(request.path, is_recursive ? watch::kind::recursive : watch::kind::persistent);
}

Result<watch::Kinds> kinds_of(wire::WatchKind kind) {
  if (kind < wire::WatchKind::children || kind > wire::WatchKind::recursive) return Error::marshalling_error;
  using namespace watch::kind;
  return std::array{children, data, any, persistent, recursive}[static_cast<std::size_t>(kind) - 1];
}

/// The answer to check_watches or remove_watches when the client has no such watch. A change uses up a one-shot watch
/// even if the client may not read the node and so gets no event. NoWatcher would then tell the client that the node
/// has changed, so the client gets `ok`.
Error answer_missing_watch(const ReadContext& context, std::string_view path, watch::Kinds kinds) {
  const bool is_hidden = (kinds & watch::kind::once) != 0 && context.find_permitted(path).error() == Error::no_auth;
  return is_hidden ? Error::ok : Error::no_watcher;
}

Error check_watches(const ReadContext& context, const wire::WatchesRequest& request) {
  auto kinds = kinds_of(request.kind);
  if (!kinds) return kinds.error();
  const bool exists = context.service.watches.has(context.watcher, request.path, *kinds);
  return exists ? Error::ok : answer_missing_watch(context, request.path, *kinds);
}

Error remove_watches(const ReadContext& context, const wire::WatchesRequest& request) {
  auto kinds = kinds_of(request.kind);
  if (!kinds) return kinds.error();
  const bool existed = context.service.watches.remove(context.watcher, request.path, *kinds);
  return existed ? Error::ok : answer_missing_watch(context, request.path, *kinds);
}

// The dispatch.

Error run(const ReadContext& context, OpCode op, wire::Reader& body) {
  switch (op) {
#define ROOKERY_READ(name, opcode, privilege, Body, handler, ...)              \
  case OpCode::name: {                                                         \
    const auto request = wire::read_body<Body>(body);                          \
    return body.ok() ? (handler)(context, request) : Error::marshalling_error; \
  }
#include "wire/operations.def"
    default:
      wire::wrong_kind(op);
  }
}

std::size_t cost_of(const CostContext& context, OpCode op, wire::Reader& body) {
  switch (op) {
#define ROOKERY_READ(name, opcode, privilege, Body, handler, cost, ...) \
  case OpCode::name: {                                                  \
    const auto request = wire::read_body<Body>(body);                   \
    return body.ok() ? (cost)(context, request) : small_reply_bytes;    \
  }
#include "wire/operations.def"  // NOLINT(readability-duplicate-include)
    default:
      wire::wrong_kind(op);
  }
}

}  // namespace
}  // namespace reads

void answer_read(Service& service, ClientSession& client, wire::RequestHeader header, std::string_view body) {
  Buffer& out = client.output.frame_buffer();
  const std::size_t start = client.output.begin_frame();
  const std::int32_t xid = header.op == wire::OpCode::ping ? wire::xid::ping : header.xid;
  wire::write(out, wire::ReplyHeader{xid, service.machine.last_zxid()});
  const std::size_t error_offset = out.size() - sizeof(Error);  // The error is the last field of the header.

  wire::Reader reader(body);
  const Error error = reads::run({service, client}, header.op, reader);
  if (error != Error::ok) {
    out.truncate(error_offset);
    const BoundReply reply = reply_at_bound(service, client, header.op, error).value_or(BoundReply{error});
    wire::write(out, reply.error, wire::Raw{reply.body});
  }
  client.output.end_frame(start);
}

std::size_t estimate_read(const Service& service, const watch::Watcher& watcher, wire::OpCode op,
                          std::string_view body) {
  wire::Reader reader(body);
  return reads::cost_of({service.machine.tree(), watcher.caller}, op, reader);
}

bool starts_ahead(const Service& service, std::string_view body) {
  wire::pb::OpenStream request;
  return parse(request, body) && Zxid{request.after()} > service.machine.last_zxid();
}

}  // namespace rookery::member
