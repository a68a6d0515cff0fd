#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <map>
#include <memory>
#include <thread>

#include "base/check.hpp"
#include "base/log.hpp"
#include "cli/command.hpp"
#include "cli/commands/local_ensemble.hpp"
#include "cli/commands/local_store.hpp"
#include "cli/commands/service_manager.hpp"
#include "cli/commands/start_checks.hpp"
#include "server/config/load.hpp"
#include "server/server.hpp"

namespace rookery::cli {
namespace {

struct Arguments {
  std::optional<std::string> file;
  /// The values of flags such as --port, by the zoo.cfg key that each sets.
  std::map<std::string, std::optional<std::string>> flags;
  std::vector<std::string> assignments;
  std::optional<int> ensemble;
  bool verbose = false;
};

std::vector<config::Property> overrides_of(const Arguments& arguments) {
  std::vector<config::Property> overrides;
  std::ranges::transform(arguments.assignments, std::back_inserter(overrides), parse_assignment);
  for (const auto& [key, value] : arguments.flags) {
    if (value) overrides.push_back({key, *value});
  }
  return overrides;
}

int serve_ensemble(const Arguments& arguments, int size) {
  if (arguments.file) throw Failure("--ensemble writes each member's zoo.cfg, so it takes none: use --set");
  const std::vector<config::Property> overrides = overrides_of(arguments);
  const config::Config config = config::load(std::nullopt, overrides, [](const std::string& /*warning*/) {});
  if (config.client_address != config::Config().client_address || !config.log_dir.empty() ||
      !config.settings.servers.empty())
    throw Failure("--ensemble chooses the members' addresses and log folders: for others, write a zoo.cfg for each");
  std::vector<std::string> flags;
  if (arguments.verbose) flags.emplace_back("--verbose");
  for (const config::Property& property : overrides) {
    if (property.key != "dataDir" && property.key != "clientPort" && property.key != "admin.serverPort")
      flags.push_back(fmt::format("--set={}={}", property.key, property.value));
  }
  run_local_ensemble(size, config, flags);
  return 0;
}

/// Ends the process after five seconds if it is still running. Closing the store waits for writes in progress, which
/// never finish on a hung disk. Exiting without them is as safe as a crash.
void exit_if_disks_hang() {
  std::thread([] {
    constexpr std::chrono::seconds time_to_close{5};
    std::this_thread::sleep_for(time_to_close);
    log::warning("the store has not closed in {} s, so a disk may hang. Exiting now, which loses nothing",
                 time_to_close.count());
    std::_Exit(EXIT_SUCCESS);
  }).detach();
}

int serve(const Arguments& arguments) {
  if (arguments.ensemble) return serve_ensemble(arguments, *arguments.ensemble);
  const auto warn = [](const std::string& message) { log::warning("{}", message); };
  const std::vector<config::Property> overrides = overrides_of(arguments);
  config::Config config = config::load(arguments.file, overrides, warn, config::Use::serve);
  limit_founding(config);
  tell_service_manager(server::Phase::loading);

  const auto import_from = [&](const offline::DataFolders& source) {
    return import_line(source, arguments.file, overrides, config);
  };
  if (has_store(location_of(config))) {
    check_later_start(config, import_from);
  } else {
    // The check rehearses the start, and the real start would log the same lines again.
    log::set_level(log::Level::error);
    check_first_start(config, import_from);
  }
  log::set_level(arguments.verbose ? log::Level::debug : log::Level::info);

  server::Server server(config);
  ensure_baseline(config);
  server.on_phase([&config, has_served = false](server::Phase phase) mutable {
    if (phase == server::Phase::serving && !has_served) {
      has_served = true;
      remove_initialize_markers(config);
    }
    tell_service_manager(phase);
  });
  server.stop_on_signals();
  server.run();
  exit_if_disks_hang();
  return 0;
}

}  // namespace

Command serve_command() {
  const auto arguments = std::make_shared<Arguments>();
  auto& flags = arguments->flags;
  return {
      "serve",
      "Run a server in the foreground, until SIGTERM or Ctrl-C",
      {
          {"ZOO_CFG", "", &arguments->file, "A zoo.cfg. Without one: 127.0.0.1:2181, with the data in ./data"},
          {"-p,--port", "PORT", &flags["clientPort"], "clientPort; 0 takes a free one"},
          {"-a,--address", "HOST", &flags["clientPortAddress"], "clientPortAddress; 0.0.0.0 is every interface"},
          {"--http-port", "PORT", &flags["admin.serverPort"], "admin.serverPort, 8080; 0 takes a free one"},
          {"-d,--data-dir", "DIR", &flags["dataDir"], "dataDir"},
          {"--data-log-dir", "DIR", &flags["dataLogDir"], "dataLogDir"},
          {"--tick-time", "MS", &flags["tickTime"], "tickTime; sessions time out after 2 to 20 ticks"},
          {"--max-client-cnxns", "N", &flags["maxClientCnxns"], "maxClientCnxns, for each address; 0 is no limit"},
          {"--whitelist", "WORDS", &flags["4lw.commands.whitelist"], "4lw.commands.whitelist; * allows all"},
          {"-s,--set", "KEY=VALUE", &arguments->assignments, "Any key of zoo.cfg; may be repeated"},
          {"--ensemble", "N", &arguments->ensemble, "Run N local members to try things on, in DIR/1, DIR/2...", 2, 9},
          {"-v,--verbose", "", &arguments->verbose, "Log in more detail"},
      },
      [arguments] { return serve(*arguments); },
      {{"rookery serve", "On 127.0.0.1:2181, with the data in ./data"},
       {"rookery serve /etc/zookeeper/zoo.cfg", "With ZooKeeper's file, as it is"},
       {"rookery serve --ensemble 3", "Three local members"}},
  };
}

}  // namespace rookery::cli
