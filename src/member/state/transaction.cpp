#include "member/state/transaction.hpp"

#include "wire/multi.hpp"

namespace rookery::state {

/// The checks of each part must see the effects of the parts before it. So each part is applied at once, and all of
/// them are rolled back if a later part fails.
bool Multi::resume(const WriteContext& context, Buffer& reply, Slice& slice) {
  if (stage_ == Stage::unstarted) {
    context.applier.begin();
    stage_ = Stage::running_parts;
  }
  while (stage_ == Stage::running_parts) {
    if (slice.is_over()) return false;
    const auto header = parts_.read<wire::MultiHeader>();
    ROOKERY_CHECK(parts_.ok());
    if (header.done) {
      wire::write(reply, wire::end_of_multi);
      stage_ = Stage::ending;
    } else {
      run_part(context, header.op, reply, slice);
    }
  }
  return has_failed_ ? context.applier.rollback(slice) : context.applier.commit(slice);
}

/// As in ZooKeeper, the parts before a failed one report `ok`, and those after it `runtime_inconsistency`.
void Multi::run_part(const WriteContext& context, wire::OpCode op, Buffer& reply, Slice& slice) {
  if (has_failed_) {
    slice.add(1);
    skip_write(op, parts_, /*is_in_multi=*/true);
    return wire::write_error_part(reply, Error::runtime_inconsistency);
  }

  wire::write(reply, wire::MultiHeader{wire::describe(op).result_type, false, Error::ok});
  const Error error = run_write(context, op, parts_, reply, slice);
  if (error == Error::ok) {
    ++succeeded_;
    return;
  }
  has_failed_ = true;
  reply.truncate(reply_start_);
  for (std::size_t part = 0; part < succeeded_; ++part) wire::write_error_part(reply, Error::ok);
  wire::write_error_part(reply, error);
}

}  // namespace rookery::state
