#include "member/state/proposal.hpp"

#include <algorithm>

#include "member/state/legacy.hpp"
#include "member/state/writes.hpp"
#include "wire/body.hpp"
#include "wire/multi.hpp"

namespace rookery::state {
namespace {

using wire::OpCode;

void add_needs(Proposal& proposal, const wire::Operation& operation) {
  proposal.behaviour = std::max(proposal.behaviour, operation.since);
  proposal.extra_weight += operation.extra_weight;
}

/// Adds what each part of a multi needs to `proposal`. Returns false if the multi is malformed.
bool examine_parts(Proposal& proposal) {
  bool must_be_guarded = false;
  const bool is_well_formed = wire::for_each_part(proposal.body, [&](OpCode op, wire::Reader& body) {
    const wire::Operation& part = wire::describe(op);
    if (part.kind != wire::Kind::write || part.use == wire::Use::alone) return body.fail();
    if (part.use == wire::Use::alone_or_guarded) must_be_guarded = true;
    add_needs(proposal, part);
    skip_write(op, body, /*is_in_multi=*/true);
  });
  return is_well_formed && (!must_be_guarded || as_guarded_write(proposal.body));
}

/// Adds what the request needs to `proposal`. Returns false if the request is malformed.
bool examine(Proposal& proposal) {
  if (proposal.op == OpCode::multi) return examine_parts(proposal);
  add_needs(proposal, wire::describe(proposal.op));
  wire::Reader body(proposal.body);
  switch (proposal.op) {
#define ROOKERY_COMMAND(name, opcode, privilege, Body, ...) \
  case OpCode::name:                                        \
    wire::read_body<Body>(body);                            \
    break;
#include "wire/operations.def"
    default:
      skip_write(proposal.op, body, /*is_in_multi=*/false);
  }
  return body.ok();
}

}  // namespace

Result<Proposal> make_proposal(const Machine& machine, const Caller& caller, OpCode op, std::string_view body) {
  Proposal proposal{op, body};
  if (!examine(proposal)) return Error::marshalling_error;
  if (machine.allows(proposal.behaviour)) return proposal;
  const std::optional<GuardedWrite> guarded = op == OpCode::multi ? as_guarded_write(body) : std::nullopt;
  if (!guarded) return Error::unimplemented;
  return legacy::with_czxid_prefix(machine, caller, *guarded);
}

std::optional<GuardedWrite> as_guarded_write(std::string_view multi) {
  wire::Reader reader(multi);
  const auto first = reader.read<wire::MultiHeader>();
  if (first.done || first.op != OpCode::check_czxid) return std::nullopt;
  const auto condition = reader.read<wire::CzxidRequest>();

  const auto second = reader.read<wire::MultiHeader>();
  if (second.done) return std::nullopt;
  std::string_view body = reader.rest();
  skip_write(second.op, reader, /*is_in_multi=*/true);
  body.remove_suffix(reader.rest().size());

  const bool is_last = reader.read<wire::MultiHeader>().done;
  const bool is_check = wire::describe(second.op).use == wire::Use::only_in_multi;
  if (!is_last || is_check || wire::path_of(second.op, body) != condition.path) return std::nullopt;
  return GuardedWrite{condition, second.op, body};
}

}  // namespace rookery::state
