#include "client/requests.hpp"

#include <limits>

#include "client/extensions.hpp"
#include "rookery/path.hpp"
#include "wire/multi.hpp"

namespace rookery::client {
namespace {

using wire::OpCode;
using wire::WatchKind;

Request checked(bool is_valid, Request request) {
  if (!is_valid) request.refusal = Error::bad_arguments;
  return request;
}

template <class... Fields>
Request request_on(std::string_view path, OpCode op, const Fields&... fields) {
  return checked(is_valid_path(path), {.frame = request_frame(op, fields...)});
}

Request as_write(Request request) {
  request.is_write = true;
  return request;
}

Request watching(Request request, const WatchRef& watch, WatchKind kind, std::string server_path) {
  request.watch = watch.mailbox();
  if (request.watch) request.watch_key = {kind, std::move(server_path)};
  return request;
}

Request needing(bool Features::* feature, Request request) {
  request.needs = feature;
  return request;
}

template <class Reply>
Request encode_read(const op::Read<Reply>& read, const Chroot& chroot, OpCode op, WatchKind kind) {
  std::string path = chroot.to_server(read.path);
  Request request = request_on(read.path, op, wire::ReadRequest{path, read.watch.mailbox() != nullptr});
  return watching(std::move(request), read.watch, kind, std::move(path));
}

/// Encodes each part as a request of its own, and then replaces its request header with a multi header.
template <class Multi, class EncodePart>
Request encode_multi(const Multi& multi, OpCode op, EncodePart encode_part) {
  std::string parts;
  bool is_valid = true;
  bool Features::* needs = nullptr;
  for (const auto& part : multi.parts) {
    const Request alone = std::visit(encode_part, part);
    is_valid = is_valid && alone.refusal == Error::ok && !alone.watch;
    if (alone.needs != nullptr) needs = alone.needs;
    wire::Reader reader(std::string_view(alone.frame).substr(wire::length_bytes));
    const OpCode part_op = reader.read<wire::RequestHeader>().op;
    parts += wire::encode(wire::MultiHeader{part_op == OpCode::get_children2 ? OpCode::get_children : part_op});
    parts += reader.rest();
  }
  return checked(is_valid, {.frame = request_frame(op, wire::Raw{parts}, wire::end_of_multi), .needs = needs});
}

Request encode(const op::Check& check, const Chroot& chroot) {
  return request_on(check.path, OpCode::check, wire::VersionRequest{chroot.to_server(check.path), check.version});
}

Request encode(const op::CheckCzxid& check, const Chroot& chroot) {
  const std::string path = chroot.to_server(check.path);
  return needing(&Features::czxid, request_on(check.path, OpCode::check_czxid, wire::CzxidRequest{path, check.czxid}));
}

wire::Bytes unless_empty(std::string_view text) { return text.empty() ? wire::Bytes() : text; }

}  // namespace

std::optional<std::int32_t> reserved_xid(std::string_view frame) {
  const OpCode op = wire::Reader(frame.substr(wire::length_bytes)).read<wire::RequestHeader>().op;
  if (op == OpCode::ping) return wire::xid::ping;
  if (op == OpCode::auth) return wire::xid::auth;
  return std::nullopt;
}

void append_request(Buffer& output, std::string_view frame, std::int32_t xid) {
  output.append(frame);
  wire::store(output.data() + output.size() - frame.size() + wire::length_bytes, xid);
}

Request encode(const op::Create& create, const Chroot& chroot) {
  static const std::string open = wire::encode(open_acl());
  const CreateMode mode = create.mode;
  const bool has_ttl = mode == CreateMode::ttl || mode == CreateMode::ttl_sequential;
  const bool is_sequential = mode == CreateMode::persistent_sequential || mode == CreateMode::ephemeral_sequential ||
                             mode == CreateMode::ttl_sequential;

  const std::string path = is_sequential ? chroot.prefixed(create.path) : chroot.to_server(create.path);
  const std::string acl = create.acl ? wire::encode(*create.acl) : std::string();
  const wire::CreateRequest body{path, create.data, wire::AclList(create.acl ? acl : open), mode};
  std::string frame = has_ttl ? request_frame(OpCode::create_ttl, wire::CreateTtlRequest{body, create.ttl.count()})
                      : mode == CreateMode::container ? request_frame(OpCode::create_container, body)
                                                      : request_frame(OpCode::create2, body);

  const bool path_is_valid = is_sequential ? is_valid_path(create.path + '0') : is_valid_path(create.path);
  const bool ttl_is_valid = has_ttl ? create.ttl > Millis(0) : create.ttl == Millis(0);
  return checked(path_is_valid && ttl_is_valid, {.frame = std::move(frame), .is_write = true});
}

Request encode(const op::Remove& remove, const Chroot& chroot) {
  return as_write(
      request_on(remove.path, OpCode::remove, wire::VersionRequest{chroot.to_server(remove.path), remove.version}));
}

Request encode(const op::Set& set, const Chroot& chroot) {
  return as_write(
      request_on(set.path, OpCode::set_data, wire::SetDataRequest{chroot.to_server(set.path), set.data, set.version}));
}

Request encode(const op::Get& get, const Chroot& chroot) {
  return encode_read(get, chroot, OpCode::get_data, WatchKind::data);
}

Request encode(const op::GetChildren& list, const Chroot& chroot) {
  return encode_read(list, chroot, OpCode::get_children2, WatchKind::children);
}

Request encode(const op::Exists& exists, const Chroot& chroot) {
  Request request = encode_read(exists, chroot, OpCode::exists, WatchKind::data);
  request.tolerated = Error::no_node;
  return request;
}

Request encode(const op::GetAcl& get, const Chroot& chroot) {
  return request_on(get.path, OpCode::get_acl, chroot.to_server(get.path));
}

Request encode(const op::Sync& sync, const Chroot& chroot) {
  return request_on(sync.path, OpCode::sync, chroot.to_server(sync.path));
}

Request encode(const op::CountDescendants& count, const Chroot& chroot) {
  return request_on(count.path, OpCode::get_all_children_number, chroot.to_server(count.path));
}

Request encode(const op::GetEphemerals& get, const Chroot& chroot) {
  return request_on(get.path + 'x', OpCode::get_ephemerals, chroot.prefixed(get.path));
}

Request encode(const op::SetAcl& set, const Chroot& chroot) {
  return as_write(
      request_on(set.path, OpCode::set_acl,
                 wire::SetAclRequest{chroot.to_server(set.path), wire::AclList(wire::encode(set.acl)), set.aversion}));
}

Request encode(const op::Multi& multi, const Chroot& chroot) {
  return as_write(encode_multi(multi, OpCode::multi, [&](const auto& part) { return encode(part, chroot); }));
}

Request encode(const op::MultiRead& multi, const Chroot& chroot) {
  return encode_multi(multi, OpCode::multi_read, [&](const auto& part) { return encode(part, chroot); });
}

Request encode(const op::AddWatch& add, const Chroot& chroot) {
  const bool recursive = add.mode == WatchMode::recursive;
  const std::string path = chroot.to_server(add.path);
  const wire::AddWatchRequest body{path, recursive ? wire::AddWatchMode::recursive : wire::AddWatchMode::persistent};
  Request request = watching(request_on(add.path, OpCode::add_watch, body), add.watch,
                             recursive ? WatchKind::recursive : WatchKind::persistent, path);
  return needing(&Features::persistent_watches, checked(add.watch.mailbox() != nullptr, std::move(request)));
}

Request encode(const op::IsWatched& ask, const Chroot& chroot) {
  Request request = request_on(ask.path, OpCode::check_watches, wire::WatchesRequest{chroot.to_server(ask.path)});
  request.tolerated = Error::no_watcher;
  return request;
}

std::string auth_frame(const Credentials& credentials) {
  return request_frame(OpCode::auth, wire::AuthRequest{0, credentials.scheme, credentials.secret});
}

std::vector<std::string> auth_frames(const std::vector<Credentials>& all) {
  std::vector<std::string> frames;
  frames.reserve(all.size());
  for (const Credentials& credentials : all) frames.push_back(auth_frame(credentials));
  return frames;
}

Request encode(const op::AddAuth& add, const Chroot& /*chroot*/) {
  return {.frame = auth_frame(add.credentials), .is_auth = true};
}

Request encode(const op::WhoAmI& /*ask*/, const Chroot& /*chroot*/) {
  return {.frame = request_frame(OpCode::who_am_i)};
}

Request encode(const op::GetConfig& /*get*/, const Chroot& /*chroot*/) {
  return encode(op::Get("/zookeeper/config"), Chroot());
}

Request encode(const op::Reconfig& reconfig, const Chroot& /*chroot*/) {
  const wire::ReconfigRequest body{unless_empty(reconfig.joining), unless_empty(reconfig.leaving),
                                   unless_empty(reconfig.members), reconfig.config_id};
  return {.frame = request_frame(OpCode::reconfig, body), .is_write = true};
}

Request encode(const op::OpenStream& open, std::shared_ptr<StreamBox> box) {
  const StreamOptions& options = open.options;
  const bool is_valid = is_valid_path(open.path) && !(options.contents && options.after) &&
                        options.window >= Millis(0) && options.progress >= Millis(0) && options.buffer_bytes > 0 &&
                        options.buffer_bytes <= std::numeric_limits<std::uint32_t>::max();
  std::string frame = open_stream_frame(box->id, box->path, options, options.buffer_bytes);
  return checked(is_valid, {.frame = std::move(frame), .needs = &Features::streams, .stream = std::move(box)});
}

Request encode(const op::ListPage& list, const Chroot& chroot) {
  std::string frame = list_page_frame(chroot.to_server(list.path), list.after, list.options);
  return checked(is_valid_path(list.path), {.frame = std::move(frame), .needs = &Features::pages});
}

Request encode(const op::WatchPredecessor& find, const Chroot& chroot) {
  if (!is_valid_path(find.path) || !find.watch.mailbox()) return {.refusal = Error::bad_arguments};
  const std::string path = chroot.to_server(find.path);
  Request request{.frame = watch_predecessor_frame(path, find.contains), .watch_parent = std::string(parent_of(path))};
  return needing(&Features::predecessor, watching(std::move(request), find.watch, WatchKind::data, ""));
}

Request encode(const op::ListMembers& /*list*/, const Chroot& /*chroot*/) {
  return {.frame = request_frame(OpCode::list_members), .needs = &Features::members};
}

Request encode(const op::ChangeMembers& change, const Chroot& /*chroot*/) {
  return {.frame = change_members_frame(change), .is_write = true, .needs = &Features::members};
}

Request encode(const op::HandOver& ask, const Chroot& /*chroot*/) {
  return {.frame = hand_over_frame(ask.to), .is_write = true, .needs = &Features::members};
}

}  // namespace rookery::client
