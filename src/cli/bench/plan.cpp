#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

#include "base/check.hpp"
#include "cli/bench/bench.hpp"
#include "rookery/path.hpp"

namespace rookery::bench {
namespace {

using namespace std::chrono_literals;

struct Workload {
  std::string_view name;
  Mix mix;
  int connections;
  int depth;
  int nodes = 10'000;
  Pace pace = {};
  Seconds longest = Seconds::max();
};

constexpr std::array workloads{
    Workload{"get", Mix::get, 32, 64},
    Workload{"set", Mix::set, 32, 64},
    Workload{"create", Mix::create, 32, 64, 0},
    Workload{"mixed", Mix::mixed, 32, 64},
    Workload{"exists", Mix::exists, 32, 64},
    Workload{"children", Mix::children, 32, 64, 100},
    Workload{"children2", Mix::children2, 32, 64, 100},
    Workload{"count", Mix::count, 32, 64, 100},
    Workload{"get-acl", Mix::get_acl, 32, 64},
    Workload{"multi-read", Mix::multi_read, 32, 64},
    Workload{"add-watch", Mix::watch, 32, 64},
    Workload{"sync", Mix::sync, 32, 64, 0},
    Workload{"set-acl", Mix::set_acl, 32, 64},
    Workload{"sequential", Mix::sequential, 32, 64, 0},
    Workload{"ephemeral", Mix::ephemeral, 32, 64, 0},
    Workload{"delete", Mix::remove, 32, 64, 200'000},
    Workload{"multi", Mix::multi, 32, 64},
    Workload{"sessions", Mix::sessions, 32, 1, 0},
    Workload{"events", Mix::events, 1, 4'096},
    Workload{"rereads", Mix::rereads, 1, 4'096, 100},
    Workload{"waiting-get", Mix::get, 200, 1},
    Workload{"lone-writer", Mix::set, 1, 1},
    Workload{"stream-events", Mix::stream_events, 1, 4'096},
    Workload{"stream-every", Mix::stream, 1, 4'096, 1'000, {10'000, 2'000}, 1s},
    Workload{"stream-latest", Mix::stream, 1, 4'096, 1'000, {10'000, 2'000, 1s}, 1s},
    Workload{"stream-hot", Mix::stream, 1, 4'096, 1, {100, 2'000, 100ms}},
};

/// HOST, HOST:PORT, [IPV6] or [IPV6]:PORT.
Address parse_address(std::string_view text) {
  const std::size_t colon = text.find(':', text.starts_with('[') ? text.find(']') : 0);
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::string_view port = colon == std::string_view::npos ? "2181" : text.substr(colon + 1);
  std::uint16_t number = 0;
  if (host.empty() || std::from_chars(port.begin(), port.end(), number).ptr != port.end() || number == 0) {
    throw Failure(fmt::format("\"{}\" is no server address: expected HOST:PORT, with an IPv6 host in brackets", text));
  }
  return {std::string(host), std::string(port)};
}

void parse_servers(std::string_view text, Plan& plan) {
  const std::size_t slash = text.find('/');
  plan.parent = slash == std::string_view::npos ? "/" : text.substr(slash);
  if (!is_valid_path(plan.parent)) throw Failure(fmt::format("{} is no valid path of a node", plan.parent));
  std::string hosts(text.substr(0, slash));
  std::erase(hosts, ' ');
  for (const auto host : std::views::split(hosts, ',')) {
    plan.servers.push_back(parse_address({host.begin(), host.end()}));
  }
  if (plan.servers.empty()) throw Failure("no server is given: expected HOST:PORT");
}

}  // namespace

std::string workload_names() {
  std::string names;
  for (const Workload& workload : workloads) names += fmt::format("{}{}", names.empty() ? "" : ", ", workload.name);
  return names;
}

Plan make_plan(std::string_view workload, const Options& options) {
  const auto* preset = std::ranges::find(workloads, workload, &Workload::name);
  if (preset == workloads.end()) {
    throw Failure(fmt::format("\"{}\" is no workload: expected one of {}", workload, workload_names()));
  }
  // The default number of nodes is reduced so that their values take at most 64 MiB of the server's memory.
  const int usual_nodes = std::min(preset->nodes, (64 << 20) / (options.value_bytes + 1));
  Plan plan{
      .workload = std::string(workload),
      .mix = preset->mix,
      .connections = options.connections.value_or(preset->connections),
      .depth = options.depth.value_or(preset->depth),
      .nodes = options.nodes.value_or(usual_nodes),
      .levels = options.levels,
      .rate = options.rate.value_or(0),
      .value_bytes = options.value_bytes,
      .pace = preset->pace,
      .warmup = Seconds(options.warmup_seconds),
      .duration = std::min(Seconds(options.seconds), preset->longest),
      .timeout = Seconds(options.timeout_seconds),
      .client = options.client,
  };
  if (options.rate && plan.mix >= Mix::sessions) throw Failure(fmt::format("{} takes no --rate", workload));
  if (plan.mix == Mix::remove) plan.warmup = {};  // A warm-up could delete all the nodes.
  if (plan.mix == Mix::sessions) plan.depth = 1;
  if (plan.mix >= Mix::events) {
    plan.watchers = options.watchers;
    plan.connections = 1;  // With one writer, the order of the events is known and can be checked.
  }
  if (plan.watchers > 0 && plan.mix != Mix::stream) {
    // This is enough for the server to batch, and needs only some tens of megabytes of its buffers.
    constexpr int events_in_flight = 256'000;
    plan.depth = options.depth.value_or(std::clamp(events_in_flight / plan.watchers, 1, preset->depth));
  }
  if (plan.mix == Mix::rereads) plan.depth = std::min(plan.depth, plan.nodes);
  parse_servers(options.servers, plan);
  return plan;
}

}  // namespace rookery::bench
