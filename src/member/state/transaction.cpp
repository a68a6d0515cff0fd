#include "member/state/transaction.hpp"

namespace rookery::state {
namespace {

using wire::OpCode;

/// In the reply to a multi, ZooKeeper labels the results of createContainer and createTTL as create2.
OpCode result_type(OpCode op) {
  return op == OpCode::create_container || op == OpCode::create_ttl ? OpCode::create2 : op;
}

/// As in ZooKeeper, the parts before the failed one report `ok`, and those after it `runtime_inconsistency`.
void write_failed_results(Buffer& reply, std::size_t part_count, std::size_t failed_part, Error error) {
  for (std::size_t part = 0; part < failed_part; ++part) wire::write_error_part(reply, Error::ok);
  wire::write_error_part(reply, error);
  for (std::size_t part = failed_part + 1; part < part_count; ++part)
    wire::write_error_part(reply, Error::runtime_inconsistency);
}

}  // namespace

Error run_write(const WriteContext& context, const wire::Operation& operation, Buffer& reply) {
  const auto& request = operation.request;
  switch (operation.op) {
    case OpCode::create:
      return writes::create(context, std::get<wire::CreateTtlRequest>(request).create, reply);
    case OpCode::create2:
      return writes::create2(context, std::get<wire::CreateTtlRequest>(request).create, reply);
    case OpCode::create_container:
      return writes::create_container(context, std::get<wire::CreateTtlRequest>(request).create, reply);
    case OpCode::create_ttl:
      return writes::create_ttl(context, std::get<wire::CreateTtlRequest>(request), reply);
    case OpCode::remove:
      return writes::remove(context, std::get<wire::VersionRequest>(request), reply);
    case OpCode::check:
      return writes::check(context, std::get<wire::VersionRequest>(request), reply);
    case OpCode::set_data:
      return writes::set_data(context, std::get<wire::SetDataRequest>(request), reply);
    default:
      ROOKERY_CHECK(operation.op == OpCode::set_acl);
      return writes::set_acl(context, std::get<wire::SetAclRequest>(request), reply);
  }
}

void run_multi(const WriteContext& context, const std::vector<wire::Operation>& parts, Buffer& reply) {
  // The checks of each part must see the effects of the parts before it. So each part is applied at once, and all of
  // them are rolled back if a later part fails.
  const std::size_t reply_start = reply.size();
  context.applier.begin();
  for (std::size_t part = 0; part < parts.size(); ++part) {
    wire::write(reply, wire::MultiHeader{result_type(parts[part].op), false, Error::ok});
    const Error error = run_write(context, parts[part], reply);
    if (error == Error::ok) continue;
    context.applier.rollback();
    reply.truncate(reply_start);
    write_failed_results(reply, parts.size(), part, error);
    wire::write(reply, wire::end_of_multi);
    return;
  }
  context.applier.commit();
  wire::write(reply, wire::end_of_multi);
}

}  // namespace rookery::state
