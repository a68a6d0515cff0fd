#include "wire/multi.hpp"

namespace rookery::wire {
namespace {

bool belongs_in(OpCode multi, const Operation& part) {
  if (multi == OpCode::multi_read) return part.op == OpCode::get_data || part.op == OpCode::get_children;
  if (const auto* request = std::get_if<CreateTtlRequest>(&part.request)) {
    const CreateMode mode = request->create.mode;
    const bool plain_mode = mode >= CreateMode::persistent && mode <= CreateMode::container;
    return part.op == OpCode::create_ttl || (plain_mode && !request->create.acl.is_null());
  }
  return part.op == OpCode::remove || part.op == OpCode::set_data || part.op == OpCode::check;
}

}  // namespace

Error failure_of_multi(std::string_view results) {
  // Every result of a multi that has failed is an error: `ok` up to the one at fault.
  Reader reader(results);
  for (;;) {
    const auto header = reader.read<MultiHeader>();
    if (!reader.ok() || header.done || header.op != OpCode::error) return Error::ok;
    if (const auto error = reader.read<Error>(); error != Error::ok) return error;
  }
}

Operation read_operation(Reader& reader, OpCode op) {
  switch (op) {
    case OpCode::create:
    case OpCode::create2:
    case OpCode::create_container:
      return {op, CreateTtlRequest{reader.read<CreateRequest>(), -1}};
    case OpCode::create_ttl:
      return {op, reader.read<CreateTtlRequest>()};
    case OpCode::remove:
    case OpCode::check:
      return {op, reader.read<VersionRequest>()};
    case OpCode::set_data:
      return {op, reader.read<SetDataRequest>()};
    case OpCode::set_acl:
      return {op, reader.read<SetAclRequest>()};
    case OpCode::get_data:
    case OpCode::get_children:
      return {op, reader.read<ReadRequest>()};
    default:
      reader.fail();
      return {op, ReadRequest{}};
  }
}

bool decode_multi(OpCode op, std::string_view body, std::vector<Operation>& parts) {
  parts.clear();
  Reader reader(body);
  while (true) {
    const auto header = reader.read<MultiHeader>();
    if (header.done) return reader.ok();
    parts.push_back(read_operation(reader, header.op));
    if (!reader.ok() || !belongs_in(op, parts.back())) return false;
  }
}

}  // namespace rookery::wire
