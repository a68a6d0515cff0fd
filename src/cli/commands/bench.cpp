#include "cli/bench/bench.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <memory>

#include "cli/command.hpp"
#include "cli/interrupt.hpp"
#include "cli/security.hpp"

namespace rookery::cli {
namespace {

struct Arguments {
  std::vector<std::string> workloads = {"get", "set", "create", "mixed"};
  bench::Options options;
  Security security;
  bool json = false;
};

int run_workloads(const Arguments& arguments) {
  bench::Options options = arguments.options;
  options.client = arguments.security.client_options();
  std::vector<bench::Plan> plans;
  plans.reserve(arguments.workloads.size());
  for (const std::string& workload : arguments.workloads) plans.push_back(make_plan(workload, options));

  const std::atomic<bool>& interrupted = catch_interrupts();
  for (const bench::Plan& plan : plans) {
    const auto report = bench::run(plan, interrupted);
    if (!report) return interrupted_status;
    if (!arguments.json && &plan == &plans.front()) fmt::print("{}\n", bench::table_heading());
    fmt::print("{}\n", arguments.json ? json_line(*report) : table_row(*report));
    std::fflush(stdout);
    if (interrupted) return interrupted_status;
  }
  return 0;
}

}  // namespace

Command bench_command() {
  const auto arguments = std::make_shared<Arguments>();
  bench::Options& options = arguments->options;
  constexpr double hour = 3'600;
  return {
      "bench",
      "Measure any ZooKeeper-protocol server, in a subtree that is deleted afterwards",
      with_security_options(
          {
              {"WORKLOAD", "", &arguments->workloads, bench::workload_names() + "; by default the first four"},
              {"-s,--server", "HOSTS", &options.servers,
               "HOST:PORT,...[/PARENT]; connections are spread over the hosts"},
              {"-c,--connections", "N", &options.connections, "By default 32, or 200 for waiting-get", 1, 50'000},
              {"-d,--depth", "N", &options.depth,
               "Requests in flight on each; for events, writes ahead of the watchers", 1, 65'535},
              {"-w,--watchers", "N", &options.watchers, "For events, rereads and the stream workloads", 1, 50'000},
              {"-n,--nodes", "N", &options.nodes,
               "Nodes that are made beforehand; mostly 10000, or fewer with large values", 1, 100'000'000},
              {"--levels", "N", &options.levels, "More parents above the nodes, for deep paths", 0, 10'000},
              {"-r,--rate", "N", &options.rate, "Send this many requests a second, and time each from when it is due",
               1, 100'000'000},
              {"-b,--value-bytes", "N", &options.value_bytes, "The size of a node's data", 0, 16 << 20},
              {"-t,--seconds", "S", &options.seconds, "How long to measure each workload", 0.01, hour},
              {"--warmup", "S", &options.warmup_seconds, "How long to run it first, unmeasured", 0, hour},
              {"--timeout", "S", &options.timeout_seconds, "How long to wait for a silent server", 0.1, hour},
              {"--json", "", &arguments->json, "Print a line of JSON for each workload"},
          },
          arguments->security),
      [arguments] { return run_workloads(*arguments); },
      {{"rookery bench", "get, set, create and mixed, on 127.0.0.1:2181"},
       {"rookery bench events --watchers 50 --server zk1:2181 --json", "One workload, on Rookery or ZooKeeper"}},
  };
}

}  // namespace rookery::cli
