#include "member/requests/reads.hpp"

#include <algorithm>
#include <array>

#include "member/requests/bound_replies.hpp"
#include "member/requests/request.hpp"
#include "wire/multi.hpp"

namespace rookery::member {
namespace {

using state::Node;
using wire::OpCode;

constexpr std::size_t small_reply_bytes = 128;

std::size_t names_bytes(const Node& node) {
  return node.family ? node.family->name_bytes + node.child_count() * sizeof(std::int32_t) : 0;
}

void write_names(Buffer& out, const Node& node) {
  char* next = out.extend(sizeof(std::int32_t) + names_bytes(node));
  next = wire::fill(next, static_cast<std::int32_t>(node.child_count()));
  if (!node.family) return;
  for (const Node* child : node.family->children) next = wire::fill(next, child->name());
}

/// The node that tells of our extensions is in no tree, so that no listing, copy or export picks it up.
Stat extensions_stat() { return {.data_length = static_cast<std::int32_t>(wire::extensions.size())}; }

Error exists(const Request& request) {
  const auto read = wire::decode<wire::ReadRequest>(request.body);
  if (!read) return Error::marshalling_error;
  auto node = request.open(read->path);
  if (node.error() == Error::no_auth) return node.error();
  if (!node && read->path.find('\0') != std::string_view::npos) return Error::bad_arguments;
  if (read->watch && request.set_watch(read->path, watch::kind::data) != Error::ok)
    return request.service.allowance.refusal();
  if (!node && read->path != wire::extensions_path) return Error::no_node;
  wire::write(request.out, node ? (*node)->stat() : extensions_stat());
  return Error::ok;
}

Error get_data(const Request& request, wire::ReadRequest read) {
  auto node = request.open(read.path);
  if (!node) {
    if (read.path != wire::extensions_path) return node.error();
    request.watcher.knows_extensions = true;
    wire::write(request.out, wire::DataReply{wire::extensions, extensions_stat()});
    return Error::ok;
  }
  if (read.watch && request.set_watch(read.path, watch::kind::data) != Error::ok)
    return request.service.allowance.refusal();
  wire::write(request.out, wire::DataReply{(*node)->data.bytes(), (*node)->stat()});
  return Error::ok;
}

template <bool with_stat>
Error get_children(const Request& request, wire::ReadRequest read) {
  auto node = request.open(read.path);
  if (!node) return node.error();
  if (names_bytes(**node) > request.service.settings.max_reply_bytes) return Error::reply_refused;
  if (read.watch && request.set_watch(read.path, watch::kind::children) != Error::ok)
    return request.service.allowance.refusal();
  request.out.reserve(names_bytes(**node) + small_reply_bytes);
  write_names(request.out, **node);
  if (with_stat) wire::write(request.out, (*node)->stat());
  return Error::ok;
}

/// The size of the data, or of the names, that a read of `path` gives.
std::size_t payload_bytes(const Service& service, OpCode op, std::string_view path) {
  const Node* node = service.machine.tree().find(path);
  if (node == nullptr) return 0;
  if (op == OpCode::get_acl) return node->acl->encoded.size();
  return op == OpCode::get_data ? node->data.size() : names_bytes(*node);
}

std::size_t multi_read_bytes(const Service& service, const std::vector<wire::Operation>& parts) {
  std::size_t bytes = 0;
  for (const wire::Operation& part : parts) {
    bytes += small_reply_bytes + payload_bytes(service, part.op, std::get<wire::ReadRequest>(part.request).path);
  }
  return bytes;
}

Error multi_read(const Request& request) {
  std::vector<wire::Operation> parts;
  if (!wire::decode_multi(OpCode::multi_read, request.body, parts)) return Error::marshalling_error;
  const std::size_t bytes = multi_read_bytes(request.service, parts);
  if (bytes > request.service.settings.max_reply_bytes) return Error::reply_refused;
  request.out.reserve(bytes);
  for (const wire::Operation& part : parts) {
    const wire::ReadRequest read{std::get<wire::ReadRequest>(part.request).path, false};
    const std::size_t start = request.out.size();
    wire::write(request.out, wire::MultiHeader{part.op, false, Error::ok});
    const Error error = part.op == OpCode::get_data ? get_data(request, read) : get_children<false>(request, read);
    if (error == Error::ok) continue;
    request.out.truncate(start);
    wire::write_error_part(request.out, error);
  }
  wire::write(request.out, wire::end_of_multi);
  return Error::ok;
}

/// As ZooKeeper shows it. For credentials without a colon that is the password, so it must go into no log.
std::string_view digest_user_as_given(std::string_view id) { return id.substr(0, id.find(':')); }

Error get_acl(const Request& request, std::string_view path) {
  auto node = request.open(path, permission::read | permission::admin);
  if (!node) return node.error();
  const state::SharedAcl& stored = *(*node)->acl;
  auto acl = wire::Reader(stored.encoded).read<Acl>();
  if (!stored.permits(request.watcher.caller, permission::admin)) {
    for (AclEntry& entry : acl) {
      if (entry.who.scheme == "digest") entry.who.id = std::string(digest_user_as_given(entry.who.id)) + ":x";
    }
  }
  wire::write(request.out, acl, (*node)->stat());
  return Error::ok;
}

Error get_all_children_number(const Request& request, std::string_view path) {
  auto node = request.open(path);
  if (!node) return node.error();
  wire::write(request.out, static_cast<std::int32_t>((*node)->family ? (*node)->family->descendants : 0));
  return Error::ok;
}

Error get_ephemerals(const Request& request, std::string_view prefix) {
  const auto is_visible = [](char character) { return static_cast<unsigned char>(character) > ' '; };
  if (std::ranges::all_of(prefix, [&](char character) { return !is_visible(character) || character == '/'; }) &&
      std::ranges::count(prefix, '/') <= 1) {
    prefix = "";
  }
  std::vector<std::string> paths;
  std::size_t bytes = 0;
  for (const auto& [id, node] : request.service.machine.tree().ephemerals_of(request.watcher.caller.session)) {
    std::string path = node->path();
    if (!path.starts_with(prefix)) continue;
    bytes += wire::encoded_size(path);
    if (bytes > request.service.settings.max_reply_bytes) return Error::reply_refused;
    paths.push_back(std::move(path));
  }
  wire::write(request.out, paths);
  return Error::ok;
}

Error who_am_i(const Request& request) {
  std::vector<Identity> shown = request.watcher.caller.identities;
  for (Identity& identity : shown) {
    if (identity.scheme == "digest") identity.id.resize(digest_user_as_given(identity.id).size());
  }
  wire::write(request.out, shown);
  return Error::ok;
}

Error add_watch(const Request& request, wire::AddWatchRequest add) {
  if (add.mode != wire::AddWatchMode::persistent && add.mode != wire::AddWatchMode::recursive)
    return Error::marshalling_error;
  wire::write(request.out, Error::ok);
  return request.set_watch(
      add.path, add.mode == wire::AddWatchMode::persistent ? watch::kind::persistent : watch::kind::recursive);
}

template <bool removes>
Error check_watches(const Request& request, wire::WatchesRequest check) {
  if (check.kind < wire::WatchKind::children || check.kind > wire::WatchKind::recursive)
    return Error::marshalling_error;
  using namespace watch::kind;
  const watch::Kinds kinds =
      std::array{children, data, any, persistent, recursive}[static_cast<std::size_t>(check.kind) - 1];
  watch::Table& table = request.service.watches;
  const bool found =
      removes ? table.remove(request.watcher, check.path, kinds) : table.has(request.watcher, check.path, kinds);
  // A change uses up a one-shot watch even when its event is withheld. On a node that the client cannot read, a true
  // answer would tell the client when that node changed.
  const bool is_hidden = (kinds & once) != 0 && request.open(check.path).error() == Error::no_auth;
  return found || is_hidden ? Error::ok : Error::no_watcher;
}

/// Gives a handler its decoded body.
template <class Body, Error (*handle)(const Request&, Body)>
Error with(const Request& request) {
  const auto body = wire::decode<Body>(request.body);
  return body ? handle(request, *body) : Error::marshalling_error;
}

using Handler = Error (*)(const Request&);

Handler handler_for(OpCode op) {
  switch (op) {
    case OpCode::ping:
      return [](const Request& /*request*/) { return Error::ok; };
    case OpCode::exists:
      return exists;
    case OpCode::get_data:
      return with<wire::ReadRequest, get_data>;
    case OpCode::get_children:
      return with<wire::ReadRequest, get_children<false>>;
    case OpCode::get_children2:
      return with<wire::ReadRequest, get_children<true>>;
    case OpCode::multi_read:
      return multi_read;
    case OpCode::get_acl:
      return with<std::string_view, get_acl>;
    case OpCode::get_all_children_number:
      return with<std::string_view, get_all_children_number>;
    case OpCode::get_ephemerals:
      return with<std::string_view, get_ephemerals>;
    case OpCode::who_am_i:
      return who_am_i;
    case OpCode::add_watch:
      return with<wire::AddWatchRequest, add_watch>;
    case OpCode::check_watches:
      return with<wire::WatchesRequest, check_watches<false>>;
    case OpCode::remove_watches:
      return with<wire::WatchesRequest, check_watches<true>>;

    case OpCode::open_stream:
      return open_stream;
    case OpCode::grant_credit:
      return grant_credit;
    case OpCode::close_stream:
      return close_stream;
    case OpCode::list_page:
      return list_page;
    case OpCode::watch_predecessor:
      return watch_predecessor;
    default:
      return nullptr;
  }
}

}  // namespace

bool is_read(OpCode op) { return handler_for(op) != nullptr; }

bool may_be_slow(OpCode op) {
  return op == OpCode::get_ephemerals || op == OpCode::watch_predecessor || op == OpCode::multi_read;
}

void answer_read(Service& service, ClientSession& connection, wire::RequestHeader header, std::string_view body) {
  Buffer& out = connection.output.frame_buffer();
  const std::size_t start = connection.output.begin_frame();
  wire::write(out,
              wire::ReplyHeader{header.op == OpCode::ping ? wire::xid::ping : header.xid, service.machine.last_zxid()});
  const std::size_t header_end = out.size();
  if (const Error error = handler_for(header.op)({service, connection, body}); error != Error::ok) {
    out.truncate(header_end - sizeof(Error));
    const BoundReply reply = reply_at_bound(service, connection, header.op, error).value_or(BoundReply{error});
    wire::write(out, reply.error, wire::Raw{reply.body});
  }
  connection.output.end_frame(start);
}

std::size_t estimate_read(const Service& service, const watch::Watcher& watcher, OpCode op, std::string_view body) {
  switch (op) {
    case OpCode::get_data:
    case OpCode::get_children:
    case OpCode::get_children2:
    case OpCode::get_acl:
      return small_reply_bytes + payload_bytes(service, op, wire::Reader(body).read<std::string_view>());
    case OpCode::multi_read: {
      std::vector<wire::Operation> parts;
      return small_reply_bytes + (wire::decode_multi(op, body, parts) ? multi_read_bytes(service, parts) : 0);
    }
    case OpCode::get_ephemerals:
      return small_reply_bytes * (1 + service.machine.tree().ephemerals_of(watcher.caller.session).size());
    case OpCode::who_am_i:
      return small_reply_bytes + wire::encoded_size(watcher.caller.identities);
    case OpCode::list_page:
      return limits::page_bytes;
    case OpCode::watch_predecessor:
      // It may look at every sibling, so no more of them may wait to run at one go than listings could.
      return std::max(limits::small_message_bytes, payload_bytes(service, OpCode::get_children, queue_of(body)));
    default:
      return small_reply_bytes;
  }
}

}  // namespace rookery::member
