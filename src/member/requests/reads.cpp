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

// These two functions are generated from the table in wire/operations.def. They are defined below the functions that
// the table names. Both read the request's body from `body`, and fail that reader if the body is malformed.
Error run(const ReadContext& context, OpCode op, wire::Reader& body);
std::size_t cost_of(const CostContext& context, OpCode op, wire::Reader& body);

// Costs.

/// Enough for a reply's header and a Stat.
constexpr std::size_t small_reply_bytes = 128;
/// The cost of each ephemeral node, on top of its path's length. Building the path takes about as long as copying this
/// many extra bytes.
constexpr std::size_t ephemeral_bytes = 32;

template <class Body>
std::size_t small_reply(const CostContext& /*context*/, const Body& /*request*/) {
  return small_reply_bytes;
}

std::size_t data_reply(const CostContext& context, const wire::ReadRequest& request) {
  const Node* node = context.tree.find(request.path);
  if (node == nullptr || (context.shared_values != nullptr && context.shared_values->has(node->data)))
    return small_reply_bytes;
  return small_reply_bytes + node->data.size();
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
  const state::Tree::Ephemerals& nodes = context.tree.ephemerals_of(context.caller.session);
  return small_reply_bytes + nodes.size() * ephemeral_bytes + nodes.path_bytes;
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
    bytes += cost_of({context.tree, context.caller}, op, body);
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
  const state::Value& data = (*node)->data;
  if (data.size() < context.left_out.least_bytes) {
    wire::write(context.out, wire::DataReply{data.bytes(), (*node)->stat()});
    return Error::ok;
  }
  wire::write(context.out, static_cast<std::int32_t>(data.size()));
  context.left_out.value = &data;
  context.left_out.offset = context.out.size();
  wire::write(context.out, (*node)->stat());
  return Error::ok;
}

/// Appends the names of the node's children to the reply, and returns the node.
Result<const Node*> list_children(const ReadContext& context, const wire::ReadRequest& request) {
  auto found = context.find_permitted(request.path);
  if (!found) return found;
  const Node& node = **found;
  ReadProgress& progress = context.progress;
  if (!progress.next_child) {
    const std::size_t names_bytes = child_names_bytes(node);
    if (names_bytes > context.service.settings.max_reply_bytes) return Error::reply_refused;
    if (const Error error = watch_if_asked(context, request, watch::kind::children); error != Error::ok) return error;
    // Room for a Stat is reserved too, so that appending the Stat does not reallocate a long list.
    context.out.reserve(names_bytes + small_reply_bytes);
    wire::write(context.out, static_cast<std::int32_t>(node.child_count()));
    if (!node.family) return found;
    progress.next_child = node.family->children.begin();
  }

  char* const start = context.out.reserve(0).data();
  std::size_t written = 0;
  const std::size_t enough = progress.bytes_left;
  const auto end = node.family->children.cend();
  auto child = *progress.next_child;
  for (; child != end && written < enough; ++child) written = wire::fill(start + written, (*child)->name()) - start;
  context.out.commit(written);
  progress.spend(written);
  progress.is_paused = child != end;
  progress.next_child = progress.is_paused ? std::optional(child) : std::nullopt;
  return found;
}

Error get_children(const ReadContext& context, const wire::ReadRequest& request) {
  return list_children(context, request).error();
}

Error get_children2(const ReadContext& context, const wire::ReadRequest& request) {
  auto node = list_children(context, request);
  if (node && !context.progress.is_paused) wire::write(context.out, (*node)->stat());
  return node.error();
}

/// Each part succeeds or fails on its own.
Error multi_read(const ReadContext& context, wire::Raw request) {
  ReadProgress& progress = context.progress;
  if (!progress.next_part) {
    const auto bytes = cost_of_parts({context.service.machine.tree(), context.watcher.caller}, request.bytes);
    if (!bytes) return Error::marshalling_error;
    if (*bytes > context.service.settings.max_reply_bytes) return Error::reply_refused;
    context.out.reserve(*bytes + small_reply_bytes);
    progress.next_part.emplace(request.bytes);
  }

  LeftOut nothing;
  const ReadContext part_context{context.service, context.watcher, context.out, progress, nothing, false};
  for (;;) {
    wire::Reader body = *progress.next_part;
    const auto part = body.read<wire::MultiHeader>();
    if (part.done) break;
    progress.is_paused = progress.bytes_left == 0;
    if (progress.is_paused) return Error::ok;

    const std::size_t size_before = context.out.size();
    const bool is_resumed = progress.next_child.has_value();
    if (!is_resumed) {
      progress.start = size_before;
      wire::write(context.out, wire::MultiHeader{wire::describe(part.op).result_type, false, Error::ok});
    }
    const Error error = run(part_context, part.op, body);
    if (progress.is_paused) return Error::ok;
    progress.spend(small_reply_bytes + context.out.size() - size_before);
    progress.next_part = body;
    if (error == Error::ok) continue;
    context.out.truncate(progress.start);
    wire::write_error_part(context.out, error);
  }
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
  const state::Tree::Ephemerals& nodes = context.service.machine.tree().ephemerals_of(context.watcher.caller.session);
  const std::size_t most_bytes = context.service.settings.max_reply_bytes;
  ReadProgress& progress = context.progress;
  Buffer& out = context.out;
  if (!progress.next_ephemeral) {
    out.reserve(std::min(most_bytes, nodes.path_bytes + nodes.size() * sizeof(std::int32_t)) + small_reply_bytes);
    out.extend(sizeof progress.ephemerals);
    progress.start = out.size();
    progress.next_ephemeral = nodes.begin();
  }

  for (auto& next = *progress.next_ephemeral; next != nodes.end(); ++next) {
    progress.is_paused = progress.bytes_left == 0;
    if (progress.is_paused) return Error::ok;
    const std::string path = next->second->path();
    progress.spend(ephemeral_bytes + path.size());
    if (!path.starts_with(prefix)) continue;
    if (out.size() - progress.start + wire::encoded_size(path) > most_bytes) return Error::reply_refused;
    wire::write(out, path);
    ++progress.ephemerals;
  }
  wire::store(out.data() + progress.start - sizeof progress.ephemerals, progress.ephemerals);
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

namespace {

/// A reply refers to node data of at least this size instead of copying it. Such a reply is sent in several writes
/// anyway, so the reference costs no more than a copy would.
constexpr std::size_t usually_shared_bytes = 32 * limits::kib;

/// Writes the reply's header, and returns the offset of its last field, the error.
std::size_t begin_reply(const Service& service, wire::RequestHeader header, Buffer& out) {
  const std::int32_t xid = header.op == wire::OpCode::ping ? wire::xid::ping : header.xid;
  wire::write(out, wire::ReplyHeader{xid, service.visible_zxid()});
  return out.size() - sizeof(Error);
}

void fail_reply(Service& service, const ClientSession& client, wire::OpCode op, Error error, Buffer& out,
                std::size_t error_offset) {
  out.truncate(error_offset);
  const BoundReply reply = reply_at_bound(service, client, op, error).value_or(BoundReply{error});
  wire::write(out, reply.error, wire::Raw{reply.body});
}

}  // namespace

void answer_read(Service& service, ClientSession& client, wire::RequestHeader header, std::string_view body,
                 bool is_short_of_room) {
  Buffer& out = client.output.frame_buffer();
  const std::size_t start = client.output.begin_frame();
  const std::size_t error_offset = begin_reply(service, header, out);

  wire::Reader reader(body);
  ReadProgress progress;
  LeftOut left_out{is_short_of_room ? state::Value::least_shared_bytes : usually_shared_bytes};
  const Error error = reads::run({service, client, out, progress, left_out}, header.op, reader);
  if (error != Error::ok) fail_reply(service, client, header.op, error, out, error_offset);
  if (left_out.value == nullptr) return client.output.end_frame(start);
  client.output.end_frame(start, left_out.offset, service.shared_values.share(*left_out.value, client.address));
}

LongRead::LongRead(const Service& service, wire::RequestHeader header, std::string_view body,
                   std::size_t expected_bytes)
    : op_(header.op), body_(body), expected_bytes_(expected_bytes) {
  wire::begin_frame(frame_);
  error_offset_ = begin_reply(service, header, frame_);
}

bool LongRead::resume(Service& service, ClientSession& client) {
  constexpr std::size_t slice_bytes = 64 * limits::kib;
  progress_.bytes_left = slice_bytes;
  progress_.is_paused = false;
  wire::Reader reader(body_);
  LeftOut nothing;
  const Error error = reads::run({service, client, frame_, progress_, nothing}, op_, reader);
  if (progress_.is_paused) return false;

  if (error != Error::ok) fail_reply(service, client, op_, error, frame_, error_offset_);
  wire::end_frame(frame_, 0);
  if (frame_.size() < limits::long_read_bytes) frame_.shrink();
  client.output.append_frame(std::move(frame_));
  return true;
}

std::size_t estimate_read(const Service& service, const watch::Watcher& watcher, wire::OpCode op, std::string_view body,
                          const watch::SharedValues* shared_values) {
  wire::Reader reader(body);
  return reads::cost_of({service.machine.tree(), watcher.caller, shared_values}, op, reader);
}

bool must_await_transaction(const Service& service, wire::OpCode op, std::string_view body) {
  if (!service.is_mid_transaction() || op == wire::OpCode::ping) return false;
  // A node does not record when its ACL was set. Such a transaction has only that one change.
  const std::span<const state::Change> changes = service.machine.changes();
  if (!changes.empty() && changes.front().type == ChangeType::acl_changed) return true;
  return !wire::describe(op).reads_one_node ||
         service.machine.tree().has_changed_since(wire::path_of(op, body), service.visible_zxid());
}

bool starts_ahead(const Service& service, std::string_view body) {
  wire::pb::OpenStream request;
  return parse(request, body) && Zxid{request.after()} > service.machine.last_zxid();
}

}  // namespace rookery::member
