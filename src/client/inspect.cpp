#include "client/inspect.hpp"

#include "base/proto.hpp"
#include "rookery/path.hpp"
#include "wire/inspect.pb.h"

namespace rookery::client {
namespace {

namespace pb = wire::pb;
using wire::OpCode;

Request inspect_request(OpCode op, const google::protobuf::MessageLite& body) {
  return {.frame = request_frame(op, wire::Raw{body.SerializeAsString()}),
          .is_write = op == OpCode::expire_session,
          .needs = &Features::inspect};
}

Attachment attachment_of(const pb::Attachment& sent) {
  return {sent.member(), sent.address(), static_cast<std::uint16_t>(sent.port())};
}

std::optional<Attachment> connection_of(const auto& sent) {
  return sent.has_connection() ? std::optional(attachment_of(sent.connection())) : std::nullopt;
}

SilentMembers silent_of(const auto& sent) { return {sent.silent().begin(), sent.silent().end()}; }

}  // namespace

Request encode(const op::ListSessions& list, const Chroot& /*chroot*/) {
  pb::ListSessions body;
  body.set_after(to_int(list.after));
  body.set_limit(list.limit);
  return inspect_request(OpCode::list_sessions, body);
}

Request encode(const op::ExpireSession& expire, const Chroot& /*chroot*/) {
  pb::ExpireSession body;
  body.set_session(to_int(expire.session));
  return inspect_request(OpCode::expire_session, body);
}

Request encode(const op::InspectLock& ask, const Chroot& chroot) {
  if (!is_valid_path(ask.path)) return {.refusal = Error::bad_arguments};
  pb::InspectLock body;
  body.set_path(chroot.to_server(ask.path));
  body.set_limit(ask.limit);
  return inspect_request(OpCode::inspect_lock, body);
}

Request encode(const op::ListWatches& list, const Chroot& chroot) {
  if (!is_valid_path(list.path)) return {.refusal = Error::bad_arguments};
  pb::ListWatches body;
  body.set_path(chroot.to_server(list.path));
  body.set_after(list.after);
  body.set_limit(list.limit);
  return inspect_request(OpCode::list_watches, body);
}

Request encode(const op::ListHotPaths& list, const Chroot& /*chroot*/) {
  pb::ListHotPaths body;
  body.set_limit(list.limit);
  return inspect_request(OpCode::list_hot_paths, body);
}

void decode(wire::Reader& body, const Chroot& /*chroot*/, SessionList& list) {
  pb::SessionList sent;
  if (!parse(sent, body.rest())) return body.fail();
  list = {.more = sent.more(), .total = sent.total(), .silent = silent_of(sent)};
  for (const pb::SessionList::Session& session : sent.sessions()) {
    list.sessions.push_back({.id = SessionId{session.id()},
                             .timeout = Millis(session.timeout_ms()),
                             .ephemerals = session.ephemerals(),
                             .connection = connection_of(session),
                             .connected_at = session.connected_at(),
                             .watches = session.watches(),
                             .streams = session.streams()});
    for (const auto& who : session.identities()) list.sessions.back().identities.push_back({who.scheme(), who.id()});
  }
}

void decode(wire::Reader& body, const Chroot& /*chroot*/, LockQueue& queue) {
  pb::LockQueue sent;
  if (!parse(sent, body.rest())) return body.fail();
  queue = {.path = sent.path(), .total = sent.total(), .silent = silent_of(sent)};
  for (const pb::LockQueue::Contender& one : sent.contenders()) {
    queue.contenders.push_back({one.path(), LockQueue::Mode{one.mode()}, one.holds(), SessionId{one.session()},
                                connection_of(one), Zxid{one.czxid()}, one.ctime(), one.data()});
  }
}

void decode(wire::Reader& body, const Chroot& /*chroot*/, WatchList& list) {
  pb::WatchList sent;
  if (!parse(sent, body.rest())) return body.fail();
  list = {.path = sent.path(), .next = sent.next(), .total = sent.total(), .silent = silent_of(sent)};
  for (const pb::WatchList::Entry& one : sent.watches()) {
    list.watches.push_back({list.path.substr(0, one.path_bytes()), WatchList::Kind{one.kind()},
                            SessionId{one.session()}, attachment_of(one.connection()), Scope{one.scope()},
                            Delivery{one.delivery()}});
  }
}

void decode(wire::Reader& body, const Chroot& /*chroot*/, HotPaths& hot) {
  pb::HotPaths sent;
  if (!parse(sent, body.rest())) return body.fail();
  hot = {.silent = silent_of(sent)};
  for (const pb::HotPaths::Path& one : sent.paths()) {
    hot.paths.push_back({one.path(), one.notifications(), one.changes(), one.watchers(), one.children()});
    for (const std::int32_t flag : one.flags()) hot.paths.back().flags.push_back(HotPaths::Flag{flag});
  }
}

}  // namespace rookery::client
