#include <fmt/format.h>

#include <cstdio>
#include <map>
#include <memory>

#include "base/log.hpp"
#include "cli/command.hpp"
#include "cli/drills/drills.hpp"
#include "cli/interrupt.hpp"
#include "cli/security.hpp"

namespace rookery::cli {
namespace {

using drills::Verdict;

struct Arguments {
  std::vector<std::string> names = drills::names();
  drills::Settings settings;
  int session_timeout_ms = static_cast<int>(settings.session_timeout.count());
  int timeout_seconds = static_cast<int>(settings.step_timeout / std::chrono::seconds(1));
  Security security;
  bool json = false;
};

int run_drills(const Arguments& arguments) {
  for (const std::string& name : arguments.names) drills::check_name(name);
  drills::Settings settings = arguments.settings;
  settings.session_timeout = Millis(arguments.session_timeout_ms);
  settings.step_timeout = std::chrono::seconds(arguments.timeout_seconds);
  if (settings.server) settings.client = arguments.security.client_options();
  settings.interrupted = &catch_interrupts();
  // Otherwise a scratch server would log warnings about the faults that the drill causes on purpose.
  log::set_level(log::Level::error);

  std::map<Verdict, int> tally;
  for (const std::string& name : arguments.names) {
    const drills::Report report = drills::run(name, settings);
    ++tally[report.verdict];
    fmt::print("{}\n", arguments.json ? as_json(report) : as_text(report));
    std::fflush(stdout);
    if (*settings.interrupted) return interrupted_status;
  }
  if (!arguments.json) {
    fmt::print("{} passed, {} failed, {} skipped\n", tally[Verdict::passed], tally[Verdict::failed],
               tally[Verdict::skipped]);
  }
  return tally[Verdict::failed] == 0 ? 0 : 1;
}

}  // namespace

Command drill_command() {
  const auto arguments = std::make_shared<Arguments>();
  drills::Settings& settings = arguments->settings;
  return {
      "drill",
      "Make faults on purpose, and show what sessions, locks, watches and caches do about them",
      with_security_options(
          {
              {"NAME", "", &arguments->names, fmt::format("{}; by default all", fmt::join(arguments->names, ", "))},
              {"-s,--server", "HOST:PORT", &settings.server,
               "Rookery or ZooKeeper, with an optional /PARENT for the drills' subtree; by default a scratch server"},
              {"--waiters", "N", &settings.waiters, "For herd", 2, 5'000},
              {"--clients", "N", &settings.clients, "For storm", 3, 25'000},
              {"--writes", "N", &settings.writes, "For resume", 1, 100'000},
              {"--members", "N", &settings.members, "For failover", 3, 9},
              {"--session-timeout", "MS", &arguments->session_timeout_ms, "Of the sessions that are left to expire",
               500, 60'000},
              {"--timeout", "S", &arguments->timeout_seconds, "How long any one step may take", 1, 3'600},
              {"--json", "", &arguments->json, "Print a line of JSON for each drill"},
          },
          arguments->security),
      [arguments] { return run_drills(*arguments); },
      {{"rookery drill", "All, each on a scratch server"},
       {"rookery drill expiry gap --server zk1:2181", "Two, on a running Rookery or ZooKeeper"}},
  };
}

}  // namespace rookery::cli
