#include "client/replies.hpp"

#include "client/extensions.hpp"
#include "wire/multi.hpp"

namespace rookery::client {
namespace {

template <class T>
void assign(wire::Reader& body, T& to, std::optional<T> parsed) {
  if (!parsed) return body.fail();
  to = std::move(*parsed);
}

void decode_part(wire::Reader& body, const Chroot& chroot, wire::OpCode op, PartResult& part) {
  switch (op) {
    case wire::OpCode::error:
      return body(part.error);
    case wire::OpCode::create:
    case wire::OpCode::create2:
      part.path = chroot.to_user(body.read<std::string_view>());
      if (op == wire::OpCode::create2) body(part.stat);
      return;
    case wire::OpCode::set_data:
    case wire::OpCode::set_acl:
      return body(part.stat);
    case wire::OpCode::get_data:
      return body(part.data, part.stat);
    case wire::OpCode::get_children:
      return body(part.names);
    case wire::OpCode::remove:
    case wire::OpCode::check:
    case wire::OpCode::check_czxid:
      return;
    default:
      return body.fail();
  }
}

}  // namespace

void decode(wire::Reader& body, const Chroot& chroot, Created& created) {
  const auto reply = body.read<wire::CreateReply>();
  created = {chroot.to_user(reply.path), reply.stat};
}

void decode(wire::Reader& body, const Chroot& chroot, std::vector<std::string>& paths) {
  for (const std::string_view path : body.read<wire::PathList>()) paths.push_back(chroot.to_user(path));
}

void decode(wire::Reader& body, const Chroot& chroot, std::vector<PartResult>& parts) {
  while (true) {
    const auto header = body.read<wire::MultiHeader>();
    if (header.done || !body.ok()) break;
    decode_part(body, chroot, header.op, parts.emplace_back());
  }
  for (PartResult& part : parts) part.error = exact_error(part.error, body.rest());
}

void decode(wire::Reader& body, const Chroot& /*chroot*/, Page& page) { assign(body, page, parse_page(body.rest())); }

void decode(wire::Reader& body, const Chroot& /*chroot*/, std::string& predecessor) {
  assign(body, predecessor, parse_predecessor(body.rest()));
}

void decode(wire::Reader& body, const Chroot& /*chroot*/, Members& list) {
  assign(body, list, parse_members(body.rest()));
}

void decode(wire::Reader& body, const Chroot& /*chroot*/, MembersChanged& changed) {
  assign(body, changed, parse_members_changed(body.rest()));
}

Error failure_of(const std::vector<PartResult>& parts) {
  for (const PartResult& part : parts) {
    if (part.error != Error::ok) return part.error;
  }
  return Error::ok;
}

}  // namespace rookery::client
