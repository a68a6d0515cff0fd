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

object ruok(const Subject& /*subject*/, bool /*for_super_user*/) { return {}; }

object monitor(const Subject& subject, bool /*for_super_user*/) {
  object answer;
  for (const Figure& figure : monitor_figures(subject)) {
    std::visit([&](auto value) { answer[figure.name] = value; }, figure.value);
  }
  return answer;
}

object server_stats(const Subject& subject, bool /*for_super_user*/) {
  const member::Traffic& traffic = subject.member.traffic();
  // The zxid is a JSON number, as in ZooKeeper, although JavaScript rounds numbers above 2^53.
  const object figures{{"packets_sent", traffic.sent},
                       {"packets_received", traffic.received},
                       {"min_latency", in_ms(traffic.min_latency)},
                       {"avg_latency", average_ms(traffic)},
                       {"max_latency", in_ms(traffic.max_latency)},
                       {"outstanding_requests", subject.member.commands_in_flight()},
                       {"last_processed_zxid", to_int(subject.member.service().machine.last_zxid())},
                       {"data_dir_size", subject.data_bytes()},
                       {"log_dir_size", subject.log_bytes()},
                       {"server_state", subject.mode()},
                       {"num_alive_client_connections", subject.connections().size()},
                       {"uptime", subject.uptime().count()}};
  return {{"version", zookeeper_version},
          {"read_only", subject.member.is_read_only()},
          {"server_stats", figures},
          {"node_count", subject.znode_count()}};
}

object stats(const Subject& subject, bool for_super_user) {
  boost::json::array clients;
  if (for_super_user) {
    for (const member::ClientSession* connection : subject.connections()) {
      clients.push_back(
          object{{"remote_socket_address", host_and_port(connection->peer.address, connection->peer.port)},
                 {"interest_ops", connection->caller.session != SessionId{} ? 1 : 0},
                 {"outstanding_requests", connection->queue.writes_in_flight()},
                 {"packets_received", connection->traffic().received},
                 {"packets_sent", connection->traffic().sent}});
    }
  }
  object answer = server_stats(subject, for_super_user);
  answer["connections"] = std::move(clients);
  answer["secure_connections"].emplace_array();
  return answer;
}

object leader(const Subject& subject, bool /*for_super_user*/) {
  const Roster& roster = subject.member.service().machine.roster();
  if (roster.empty()) return {{"error", "server is not initialized"}};
  const MemberId id = subject.member.replica().peers().leader();
  const ServerLine* line = find_line(roster, id);
  return {
      {"is_leader", subject.mode() == "leader"}, {"leader_id", id}, {"leader_ip", line != nullptr ? line->host : ""}};
}

struct Command {
  std::string_view name;
  std::string_view alias;
  object (*answer)(const Subject&, bool for_super_user);
  bool needs_service = true;  ///< Whether the command answers with an error while the member is not serving.
};

constexpr std::array commands{Command{"ruok", "ruok", ruok, false}, Command{"monitor", "mntr", monitor, false},
                              Command{"server_stats", "srvr", server_stats}, Command{"stats", "stat", stats},
                              Command{"leader", "lead", leader}};

}  // namespace

std::optional<std::string> answer_command(const Subject& subject, std::string_view name, bool for_super_user) {
  const auto* const command =
      std::ranges::find_if(commands, [&](const Command& known) { return known.name == name || known.alias == name; });
  if (command == commands.end()) return std::nullopt;
  object answer = command->needs_service && !subject.is_running() ? object{{"error", not_serving}}
                                                                  : command->answer(subject, for_super_user);
  answer["command"] = command->name;
  answer.emplace("error", nullptr);
  return boost::json::serialize(answer);
}

}  // namespace rookery::admin
