#include "server/admin/commands.hpp"

#include <algorithm>
#include <array>
#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/address.hpp"
#include "server/admin/monitor.hpp"

namespace rookery::admin {
namespace {

using boost::json::object;

object ruok(const MemberView& /*view*/, bool /*for_super_user*/) { return {}; }

object monitor(const MemberView& view, bool /*for_super_user*/) {
  object answer;
  for (const Figure& figure : monitor_figures(view)) {
    std::visit([&](auto value) { answer[figure.name] = value; }, figure.value);
  }
  return answer;
}

object server_stats(const MemberView& view, bool /*for_super_user*/) {
  const member::Traffic& traffic = view.member.traffic();
  // The zxid is a JSON number, as in ZooKeeper, although JavaScript rounds numbers above 2^53.
  const object figures{{"packets_sent", traffic.sent},
                       {"packets_received", traffic.received},
                       {"min_latency", in_ms(traffic.min_latency)},
                       {"avg_latency", average_ms(traffic)},
                       {"max_latency", in_ms(traffic.max_latency)},
                       {"outstanding_requests", view.member.commands_in_flight()},
                       {"last_processed_zxid", to_int(view.member.service().machine.last_zxid())},
                       {"data_dir_size", view.data_bytes()},
                       {"log_dir_size", view.log_bytes()},
                       {"server_state", view.mode()},
                       {"num_alive_client_connections", view.connections().size()},
                       {"uptime", view.uptime().count()}};
  return {{"version", zookeeper_version},
          {"read_only", view.member.is_read_only()},
          {"server_stats", figures},
          {"node_count", view.znode_count()}};
}

object stats(const MemberView& view, bool for_super_user) {
  boost::json::array clients;
  if (for_super_user) {
    for (const member::ClientSession* connection : view.connections()) {
      clients.push_back(
          object{{"remote_socket_address", host_and_port(connection->peer.address, connection->peer.port)},
                 {"interest_ops", connection->caller.session != SessionId{} ? 1 : 0},
                 {"outstanding_requests", connection->queue.writes_in_flight()},
                 {"packets_received", connection->traffic().received},
                 {"packets_sent", connection->traffic().sent}});
    }
  }
  object answer = server_stats(view, for_super_user);
  answer["connections"] = std::move(clients);
  answer["secure_connections"].emplace_array();
  return answer;
}

object leader(const MemberView& view, bool /*for_super_user*/) {
  const Roster& roster = view.member.service().machine.roster();
  if (roster.empty()) return {{"error", "server is not initialized"}};
  const MemberId id = view.member.replica().peers().leader();
  const ServerLine* line = find_line(roster, id);
  return {{"is_leader", view.mode() == "leader"}, {"leader_id", id}, {"leader_ip", line != nullptr ? line->host : ""}};
}

struct Command {
  std::string_view name;
  std::string_view alias;
  object (*answer)(const MemberView&, bool for_super_user);
  bool needs_service = true;  ///< Whether the command answers with an error while the member is not serving.
};

constexpr std::array commands{Command{"ruok", "ruok", ruok, false}, Command{"monitor", "mntr", monitor, false},
                              Command{"server_stats", "srvr", server_stats}, Command{"stats", "stat", stats},
                              Command{"leader", "lead", leader}};

}  // namespace

std::optional<std::string> answer_command(const MemberView& view, std::string_view name, bool for_super_user) {
  const auto* const command =
      std::ranges::find_if(commands, [&](const Command& known) { return known.name == name || known.alias == name; });
  if (command == commands.end()) return std::nullopt;
  object answer = command->needs_service && !view.is_running() ? object{{"error", not_serving}}
                                                               : command->answer(view, for_super_user);
  answer["command"] = command->name;
  answer.emplace("error", nullptr);
  return boost::json::serialize(answer);
}

}  // namespace rookery::admin
