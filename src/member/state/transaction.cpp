#include "member/state/transaction.hpp"

#include "wire/multi.hpp"

namespace rookery::state {
namespace {

/// As in ZooKeeper, the parts before the failed one report `ok`, and those after it `runtime_inconsistency`.
void write_failed_results(Buffer& reply, std::size_t parts_before, Error error, std::size_t parts_after) {
  for (std::size_t part = 0; part < parts_before; ++part) wire::write_error_part(reply, Error::ok);
  wire::write_error_part(reply, error);
  for (std::size_t part = 0; part < parts_after; ++part) wire::write_error_part(reply, Error::runtime_inconsistency);
}

}  // namespace

void run_multi(const WriteContext& context, std::string_view request, Buffer& reply) {
  // The checks of each part must see the effects of the parts before it. So each part is applied at once, and all of
  // them are rolled back if a later part fails.
  const std::size_t reply_start = reply.size();
  Error error = Error::ok;
  std::size_t succeeded = 0;
  std::size_t skipped = 0;
  context.applier.begin();
  const bool is_well_formed = wire::for_each_part(request, [&](wire::OpCode op, wire::Reader& body) {
    if (error != Error::ok) {
      ++skipped;
      return skip_write(op, body, /*is_in_multi=*/true);
    }
    wire::write(reply, wire::MultiHeader{wire::describe(op).result_type, false, Error::ok});
    error = run_write(context, op, body, reply);
    if (error == Error::ok) ++succeeded;
  });
  ROOKERY_CHECK(is_well_formed);

  if (error == Error::ok) {
    context.applier.commit();
  } else {
    context.applier.rollback();
    reply.truncate(reply_start);
    write_failed_results(reply, succeeded, error, skipped);
  }
  wire::write(reply, wire::end_of_multi);
}

}  // namespace rookery::state
