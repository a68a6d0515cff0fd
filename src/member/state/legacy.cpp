#include "member/state/legacy.hpp"

#include <string>

#include "wire/multi.hpp"

namespace rookery::state::legacy {
namespace {

using wire::OpCode;

constexpr wire::BehaviourVersion prefix_behaviour = 2;

/// The origins of release 0.1.0 are random in all 64 bits, so one in 16 million of them has the mark by chance.
constexpr std::uint64_t origin_mark = 0xb3a702;
constexpr int random_origin_bits = 40;

}  // namespace

std::uint64_t marked_origin(std::uint64_t random) {
  return origin_mark << random_origin_bits | random >> (64 - random_origin_bits);
}

wire::BehaviourVersion behaviour_of(std::uint64_t origin) {
  return origin >> random_origin_bits == origin_mark ? prefix_behaviour : 1;
}

bool violates_czxid_prefix(const Tree& tree, const Command& write) {
  const Zxid expected = write.czxid_prefix.value_or(Zxid{});
  if (expected == Zxid{}) return false;  // A prefix of 0 matches any node.
  const Node* node = tree.find(wire::path_of(write.op, write.body));
  return node != nullptr && node->czxid != expected;
}

Result<Proposal> with_czxid_prefix(const Machine& machine, const Caller& caller, const GuardedWrite& write) {
  if (!machine.allows(prefix_behaviour)) return Error::unimplemented;
  // A prefix lets a write through if the node is missing. These are the writes that then fail by themselves.
  if (write.op != OpCode::set_data && write.op != OpCode::set_acl && write.op != OpCode::remove)
    return Error::unimplemented;

  const Node* node = machine.tree().find(write.condition.path);
  // check_czxid needs READ, but applying a prefix checks no permission. So the permission is checked here.
  if (node != nullptr && !node->acl->permits(caller, permission::read)) return Error::no_auth;
  // A prefix of 0 checks nothing. That is right only for the built-in nodes, whose czxid is 0 for ever.
  if (write.condition.czxid == Zxid{} && (node == nullptr || node->czxid != Zxid{})) return Error::unimplemented;

  return Proposal{.op = write.op,
                  .body = write.body,
                  .behaviour = prefix_behaviour,
                  .extra_weight = wire::describe(write.op).extra_weight,
                  .czxid_prefix = write.condition.czxid};
}

void answer_as_multi(OpCode write, Outcome& outcome, Buffer& reply) {
  const Error error = outcome.error;
  if (error == Error::session_expired || error == Error::session_moved) return;  // These fail a multi as a whole.
  const std::string result(reply.view());
  outcome.error = Error::ok;
  reply.clear();
  if (error == Error::ok) {
    wire::write(reply, wire::MultiHeader{OpCode::check_czxid, false, Error::ok});
    wire::write(reply, wire::MultiHeader{write, false, Error::ok}, wire::Raw{result});
  } else {
    // A wrong czxid and a wrong version give the same error, so both are reported as a failure of the check.
    const bool has_check_failed = error == Error::bad_version || error == Error::no_node;
    wire::write_error_part(reply, has_check_failed ? error : Error::ok);
    wire::write_error_part(reply, has_check_failed ? Error::runtime_inconsistency : error);
  }
  wire::write(reply, wire::end_of_multi);
}

}  // namespace rookery::state::legacy
