#include "server/admin/commands.hpp"

#include <algorithm>
#include <array>
#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/address.hpp"
#include "server/admin/monitor.hpp"
#include "server/admin/sliced_text.hpp"

namespace rookery::admin {
namespace {

using boost::json::object;

object ruok(const MemberView& /*view*/) { return {}; }

object monitor(const MemberView& view) {
  object answer;
  for (const Figure& figure : monitor_figures(view)) {
    std::visit([&](auto value) { answer[figure.name] = value; }, figure.value);
  }
  return answer;
}

object server_stats(const MemberView& view) {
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
                       {"num_alive_client_connections", view.connection_count()},
                       {"uptime", view.uptime().count()}};
  return {{"version", zookeeper_version},
          {"read_only", view.member.is_read_only()},
          {"server_stats", figures},
          {"node_count", view.znode_count()}};
}

std::string describe(const member::ClientSession& connection) {
  return serialize(object{{"remote_socket_address", host_and_port(connection.peer.address, connection.peer.port)},
                          {"interest_ops", connection.caller.session != SessionId{} ? 1 : 0},
                          {"outstanding_requests", connection.queue.writes_in_flight()},
                          {"packets_received", connection.traffic().received},
                          {"packets_sent", connection.traffic().sent}});
}

object leader(const MemberView& view) {
  const Roster& roster = view.member.service().machine.roster();
  if (roster.empty()) return {{"error", "server is not initialized"}};
  const MemberId id = view.member.replica().peers().leader();
  const ServerLine* line = find_line(roster, id);
  return {{"is_leader", view.mode() == "leader"}, {"leader_id", id}, {"leader_ip", line != nullptr ? line->host : ""}};
}

struct Command {
  std::string_view name;
  std::string_view alias;
  object (*answer)(const MemberView&);
  bool needs_service = true;  ///< Whether the command answers with an error while the member is not serving.
  bool lists_connections = false;
};

constexpr std::array commands{Command{"ruok", "ruok", ruok, false}, Command{"monitor", "mntr", monitor, false},
                              Command{"server_stats", "srvr", server_stats},
                              Command{"stats", "stat", server_stats, true, true}, Command{"leader", "lead", leader}};

Coroutine<Done> write_connections(const MemberView& view, SlicedText& text) {
  std::string_view separator;
  std::uint64_t serial = 0;
  while (const member::ClientSession* connection = view.next_connection(serial)) {
    text.add(std::exchange(separator, ","));
    text.add(describe(*connection));
    co_await text.pause_if_due();
  }
  co_return Done{};
}

Coroutine<Done> write_answer(const Command* command, bool for_super_user, const MemberView& view, SlicedText& text) {
  const bool is_refused = command->needs_service && !view.is_running();
  object answer = is_refused ? object{{"error", not_serving}} : command->answer(view);
  answer["command"] = command->name;
  answer.emplace("error", nullptr);
  std::string json = serialize(answer);
  if (is_refused || !command->lists_connections) {
    text.add(json);
    co_return Done{};
  }
  json.pop_back();  // Two more fields go before the closing brace.
  text.add(json + R"(,"secure_connections":[],"connections":[)");
  if (for_super_user) co_await write_connections(view, text);
  text.add("]}");
  co_return Done{};
}

}  // namespace

std::unique_ptr<member::WordAnswer> answer_command(const MemberView& view, std::string_view name, bool for_super_user) {
  const auto* const command =
      std::ranges::find_if(commands, [&](const Command& known) { return known.name == name || known.alias == name; });
  if (command == commands.end()) return nullptr;
  return std::make_unique<SlicedText>(view, std::bind_front(write_answer, command, for_super_user));
}

}  // namespace rookery::admin
