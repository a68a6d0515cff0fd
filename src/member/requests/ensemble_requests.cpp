#include "member/requests/ensemble_requests.hpp"

#include <set>

#include "base/address.hpp"
#include "base/log.hpp"
#include "base/proto.hpp"
#include "member/state/reconfig.hpp"
#include "wire/body.hpp"
#include "wire/extension.pb.h"

namespace rookery::member {
namespace {

namespace pb = wire::pb;
using wire::OpCode;

/// Even a request that lists the maximum of 255 members is far shorter than this.
constexpr std::size_t most_request_bytes = 128 * limits::kib;

/// Says in words why the other members could not connect to a voter that `change` adds. Empty if they all could.
std::string objection_to(const state::Reconfig& change, replica::PeerNetwork& network) {
  for (const ServerLine& server :
       parse_roster(change.new_members.empty() ? change.joining : change.new_members).value_or(Roster())) {
    if (server.is_observer) continue;  // An observer that cannot be reached does not endanger the majority.
    if (is_every_interface(server.host))
      return fmt::format("nobody can dial {}: give the host by which the others reach member {}", server.host,
                         server.id);
    if (std::string objection = network.objection_to(server); !objection.empty()) return objection;
  }
  return {};
}

/// Whether the change is accepted depends on which members can take part in a majority, and every member must decide
/// alike when it applies the command. So the command carries this member's view: the members that are reachable and can
/// sync their logs.
EnsembleDecision propose(const EnsembleContext& context, state::Reconfig change) {
  const Service& service = context.service;
  const replica::Replica& replica = context.replica;
  if (replica.condition().can_sync_log()) change.reachable.push_back(service.settings.member);
  for (const auto& [id, peer] : replica.peers().all()) {
    if (replica.peers().reachable(id, service.now.steady) != nullptr && peer.condition.can_sync_log())
      change.reachable.push_back(id);
  }
  return {.body = change.encode(), .proposes_reconfig = true};
}

EnsembleDecision reconfig(const EnsembleContext& context, const wire::ReconfigRequest& request) {
  const Service& service = context.service;
  if (!service.settings.reconfig_enabled) return {Error::reconfig_disabled};
  if (service.machine.roster().empty()) return {Error::unimplemented};
  const state::Reconfig change{.joining = std::string(request.joining.value_or("")),
                               .leaving = std::string(request.leaving.value_or("")),
                               .new_members = std::string(request.new_members.value_or("")),
                               .expected_version = request.config_id,
                               .needs_client_ports = true,
                               .least_voters = service.settings.standalone_enabled ? 2U : 1U};
  if (const std::string objection = objection_to(change, context.network); !objection.empty()) {
    log::warning("reconfig is refused: {}", objection);
    return {Error::bad_arguments};
  }
  return propose(context, change);
}

EnsembleDecision change_members(const EnsembleContext& context, const pb::ChangeMembers& request) {
  const state::Reconfig change{.joining = request.joining(), .leaving = request.leaving()};
  const std::string objection = objection_to(change, context.network);
  if (!objection.empty()) return {.body = members_changed(Error::bad_arguments, objection)};
  return propose(context, change);
}

EnsembleDecision list_members(const EnsembleContext& context, wire::NoBody /*request*/) {
  const Service& service = context.service;
  const replica::Replica& replica = context.replica;
  const MemberId self = service.settings.member;
  const Roster& roster = service.machine.roster();
  const replica::Peers& peers = replica.peers();
  const replica::Membership& membership = replica.driver().applied().membership;
  std::set<MemberId> ids{self};
  for (const ServerLine& server : roster) ids.insert(server.id);
  for (const auto& raft_member : membership.members) ids.insert(raft_member.id);

  pb::Members reply;
  reply.set_self(self);
  reply.set_leader(peers.leader());
  reply.set_version(to_int(service.machine.roster_version()));
  for (const MemberId id : ids) {
    const auto peer = peers.all().find(id);
    const replica::Peers::Peer known = id == self ? replica::Peers::Peer{.disk = replica.driver().self(),
                                                                         .zxid = service.machine.last_zxid(),
                                                                         .condition = replica.condition()}
                                       : peer != peers.all().end() ? peer->second
                                                                   : replica::Peers::Peer{};
    pb::Members::Member& member = *reply.add_members();
    member.set_id(id);
    if (const ServerLine* line = find_line(roster, id)) member.set_line(line->text());
    member.set_votes(std::ranges::any_of(membership.members, [&](const auto& raft_member) {
      return raft_member.id == id && raft_member.is_voter && (known.disk == 0 || known.disk == raft_member.disk);
    }));
    member.set_reachable(id == self || peers.reachable(id, service.now.steady) != nullptr);
    member.set_zxid(to_int(known.zxid));
    const Instant now = service.now.steady;
    const std::string report = id == self ? service.bounds.report(now) : std::string(service.bounds.report_of(id, now));
    if (!parse(*member.mutable_reached(), report)) member.clear_reached();
    if (member.reachable() && (!known.condition.is_ready() || known.condition.ailment != replica::Ailment::none))
      member.set_trouble(describe(known.condition));
  }
  return {Error::ok, reply.SerializeAsString()};
}

EnsembleDecision hand_over(const EnsembleContext& context, const pb::HandOver& request) {
  context.replica.request_leadership_transfer(request.to());
  return {};
}

}  // namespace

EnsembleDecision decide_ensemble_request(const EnsembleContext& context, OpCode op, std::string_view body) {
  if (body.size() > most_request_bytes) return {Error::bad_arguments};
  wire::Reader reader(body);
  switch (op) {
#define ROOKERY_ENSEMBLE(name, opcode, privilege, Body, handler, ...)                              \
  case OpCode::name: {                                                                             \
    const auto request = wire::read_body<Body>(reader);                                            \
    return reader.ok() ? (handler)(context, request) : EnsembleDecision{Error::marshalling_error}; \
  }
#include "wire/operations.def"
    default:
      wire::wrong_kind(op);
  }
}

std::string members_changed(Error error, std::string_view reason) {
  pb::MembersChanged reply;
  reply.set_error(static_cast<std::int32_t>(error));
  reply.set_reason(std::string(reason));
  return reply.SerializeAsString();
}

}  // namespace rookery::member
