#include "server/admin/monitor.hpp"

#include "server/admin/process.hpp"

namespace rookery::admin {
namespace {

std::uint64_t whole_ms(std::chrono::nanoseconds time) { return in_ms(time); }

std::string_view peer_state(std::string_view mode) {
  if (mode == "leader") return "leading - broadcast";
  if (mode == "follower") return "following - broadcast";
  return mode == "observer" ? "observing - broadcast" : "looking - election";
}

void add_ensemble(const MemberView& view, std::vector<Figure>& figures) {
  const replica::Replica& replica = view.member.replica();
  const replica::Membership& membership = replica.driver().log().membership();
  figures.insert(figures.end(), {{"peer_state", peer_state(view.mode())},
                                 {"quorum_size", membership.voters()},
                                 {"leader_id", replica.peers().leader()}});
  if (view.mode() != "leader") return;
  std::size_t learners = 0;
  std::size_t followers = 0;
  std::size_t observers = 0;
  for (const auto& raft_member : membership.members) {
    const replica::Peers::Peer* peer = replica.peers().reachable(raft_member, view.member.service().now.steady);
    if (peer == nullptr) continue;
    ++learners;
    if (!peer->condition.is_ready() || peer->condition.is_lagging) continue;
    ++(raft_member.is_voter ? followers : observers);
  }
  figures.insert(figures.end(), {{"learners", learners},
                                 {"synced_followers", followers},
                                 {"synced_observers", observers},
                                 {"pending_syncs", std::uint64_t{0}}});
}

}  // namespace

std::vector<Figure> monitor_figures(const MemberView& view) {
  const member::Service& service = view.member.service();
  const state::Tree& tree = service.machine.tree();
  const member::Traffic& traffic = view.member.traffic();
  const ProcessUsage process = process_usage();
  std::vector<Figure> figures{{"version", zookeeper_version},
                              {"server_state", view.mode()},
                              {"avg_latency", average_ms(traffic)},
                              {"min_latency", whole_ms(traffic.min_latency)},
                              {"max_latency", whole_ms(traffic.max_latency)},
                              {"packets_received", traffic.received},
                              {"packets_sent", traffic.sent},
                              {"num_alive_connections", view.connection_count()},
                              {"outstanding_requests", view.member.commands_in_flight()},
                              {"znode_count", view.znode_count()},
                              {"watch_count", service.watches.count()},
                              {"ephemerals_count", tree.ephemeral_count()},
                              {"approximate_data_size", tree.content_bytes()},
                              {"open_file_descriptor_count", process.open_descriptors},
                              {"max_file_descriptor_count", process.max_descriptors},
                              {"uptime", whole_ms(view.uptime())},
                              {"global_sessions", service.machine.sessions().size()},
                              {"stream_count", service.streams.count()},
                              {"history_bytes", service.history.bytes()},
                              {"tree_bytes", tree.bytes()},
                              {"max_tree_bytes", service.settings.max_tree_bytes}};
  if (!service.machine.roster().empty()) add_ensemble(view, figures);
  return figures;
}

}  // namespace rookery::admin
