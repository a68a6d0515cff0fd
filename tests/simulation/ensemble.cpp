#include "simulation/ensemble.hpp"

#include "support/wire_client.hpp"
#include "wire/extension.pb.h"

namespace rookery::test {

ServerLine line_of(MemberId member, bool is_observer) {
  return {member, fmt::format("member{}", member), 2888, 3888, is_observer};
}

Roster roster_of(std::size_t voters, std::size_t observers) {
  Roster roster;
  for (MemberId member = 1; member <= voters + observers; ++member) roster.push_back(line_of(member, member > voters));
  return roster;
}

Request change_members(const std::string& joining, const std::string& leaving) {
  wire::pb::ChangeMembers change;
  change.set_joining(joining);
  change.set_leaving(leaving);
  return {wire::OpCode::change_members, change.SerializeAsString()};
}

Request hand_over(MemberId successor) {
  wire::pb::HandOver order;
  order.set_to(successor);
  return {wire::OpCode::hand_over, order.SerializeAsString()};
}

Request sync(std::string_view path) { return {wire::OpCode::sync, wire::encode(path)}; }

/// Crashing the members closes their connections, so that a WireClient may outlive the ensemble.
Ensemble::~Ensemble() {
  for (Node& node : nodes) node.crash();
}

Node& Ensemble::add(Roster servers, member::Settings settings) {
  settings.member = nodes.size() + 1;
  settings.servers = std::move(servers);
  settings.skip_acl = true;
  settings.x509_super_user = operator_subject;
  return nodes.emplace_back(*this, std::move(settings));
}

Node* Ensemble::leader() {
  Node* latest = nullptr;
  for (Node& node : nodes) {
    if (!node.is_awake() || !node.replica().driver().is_leader()) continue;
    if (latest == nullptr || node.replica().driver().term() > latest->replica().driver().term()) latest = &node;
  }
  return latest;
}

bool Ensemble::is_settled() {
  const replica::Membership& membership = oracle.membership().second;
  const Roster& roster = oracle.machine().roster();
  if (roster.empty()) return nodes.front().is_serving();
  return membership.members.size() == roster.size() && std::ranges::all_of(roster, [&](const ServerLine& line) {
           Node& node = (*this)[line.id];
           const replica::RaftMember* raft_member = membership.find(node.disk_id());
           return raft_member != nullptr && raft_member->is_voter != line.is_observer && node.is_serving() &&
                  node.replica().peers().leader() != 0 &&
                  node.replica().driver().applied().membership_index == oracle.membership().first;
         });
}

std::string Ensemble::describe() {
  std::string text = fmt::format("\ncommitted {}; roster", oracle.committed());
  for (const ServerLine& line : oracle.machine().roster())
    text += fmt::format(" {}{}", line.id, line.is_observer ? "(observer)" : "");
  for (Node& node : nodes) {
    if (!node.is_running()) continue;
    const replica::Driver& driver = node.replica().driver();
    text += fmt::format("\nmember {}: serving {}, term {}, leader {}, log {}-{}, committed {}, applied {}, members",
                        node.id(), node.is_serving(), driver.term(), node.replica().peers().leader(),
                        driver.log().first(), driver.log().last(), driver.committed(), driver.applied().index);
    for (const auto& raft_member : driver.log().membership().members) {
      text += fmt::format(" {}{}{}", raft_member.id, raft_member.is_voter ? "" : "(no vote)",
                          raft_member.disk == (*this)[raft_member.id].disk_id() ? "" : "(lost)");
    }
  }
  return text;
}

bool Ensemble::run_until(const std::function<bool()>& condition, Duration limit) {
  for (Node& node : nodes) {
    if (node.is_running())
      node.request_turn();  // The test may have written to the member's sockets since the last run.
  }
  for (const Instant end = timeline.now() + limit; !condition();) {
    if (!timeline.step(end)) return false;
  }
  return true;
}

void Ensemble::run_for(Duration time) {
  run_until([] { return false; }, time);
}

}  // namespace rookery::test
