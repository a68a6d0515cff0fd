#include <fmt/core.h>

#include <map>
#include <memory>

#include "base/check.hpp"
#include "base/log.hpp"
#include "cli/command.hpp"
#include "config/load.hpp"
#include "server/server.hpp"

namespace rookery::cli {
namespace {

struct Arguments {
  std::optional<std::string> file;
  std::map<std::string, std::optional<std::string>> flags;  ///< By the key that each stands for.
  std::vector<std::string> assignments;
  bool verbose = false;
};

std::vector<config::Property> overrides_of(const Arguments& arguments) {
  std::vector<config::Property> overrides;
  for (const std::string_view assignment : arguments.assignments) {
    const std::size_t equals = assignment.find('=');
    if (equals == std::string_view::npos) throw Failure(fmt::format("--set {}: expected KEY=VALUE", assignment));
    overrides.push_back({std::string(config::trim(assignment.substr(0, equals))),
                         std::string(config::trim(assignment.substr(equals + 1)))});
  }
  for (const auto& [key, value] : arguments.flags) {
    if (value) overrides.push_back({key, *value});
  }
  return overrides;
}

int serve(const Arguments& arguments) {
  if (arguments.verbose) log::set_level(log::Level::debug);
  const auto warn = [](const std::string& message) { log::warning("{}", message); };
  server::Server server(config::load(arguments.file, overrides_of(arguments), warn));
  server.stop_on_signals();
  server.run();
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
          {"-d,--data-dir", "DIR", &flags["dataDir"], "dataDir"},
          {"--data-log-dir", "DIR", &flags["dataLogDir"], "dataLogDir"},
          {"--tick-time", "MS", &flags["tickTime"], "tickTime; sessions time out after 2 to 20 ticks"},
          {"--max-client-cnxns", "N", &flags["maxClientCnxns"], "maxClientCnxns, for each address; 0 is no limit"},
          {"--whitelist", "WORDS", &flags["4lw.commands.whitelist"], "4lw.commands.whitelist; * allows all"},
          {"-s,--set", "KEY=VALUE", &arguments->assignments, "Any key of zoo.cfg; may be repeated"},
          {"-v,--verbose", "", &arguments->verbose, "Log in more detail"},
      },
      [arguments] { return serve(*arguments); },
  };
}

}  // namespace rookery::cli
