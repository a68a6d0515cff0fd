#include "rookery/proxy.hpp"

#include <cstdio>
#include <memory>

#include "base/check.hpp"
#include "base/descriptors.hpp"
#include "base/file.hpp"
#include "base/log.hpp"
#include "cli/command.hpp"
#include "cli/drills/console.hpp"
#include "cli/interrupt.hpp"
#include "client/address.hpp"

namespace rookery::cli {
namespace {

struct Arguments {
  std::string server = "127.0.0.1:2181";
  std::string listen = "127.0.0.1:2182";
  std::optional<std::string> schedule;
  std::optional<std::string> file;
};

int run_proxy(const Arguments& arguments) {
  if (arguments.schedule && arguments.file) throw Failure("give --schedule or --file, not both");
  if (arguments.server.find_first_of(",/") != std::string::npos) {
    throw Failure(fmt::format("--server {}: expected one HOST:PORT; run a proxy for each server", arguments.server));
  }
  std::vector<drills::Step> schedule =
      drills::parse_script(arguments.file ? read_small_file(*arguments.file) : arguments.schedule.value_or(""));

  raise_descriptor_limit();
  const std::atomic<bool>& interrupted = catch_interrupts();
  // In a background job, reading from the terminal would stop the process, and so stall all its connections.
  std::signal(SIGTTIN, SIG_IGN);
  testing::Proxy proxy(arguments.server, arguments.listen);
  if (client::parse_address(arguments.server).text() == proxy.address()) {
    throw Failure("--server and --listen are the same address");
  }
  fmt::print("Connect to {}, which leads to {}. Type \"help\" for the commands.\n", printable(proxy.address()),
             printable(arguments.server));
  std::fflush(stdout);
  return run_console(proxy, std::move(schedule), interrupted) ? 0 : 1;
}

}  // namespace

Command proxy_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {
      "proxy",
      "Stand between your application and a server, and cut, black-hole, delay or expire its session",
      {
          {"-s,--server", "HOST:PORT", &arguments->server, "Rookery or ZooKeeper"},
          {"-l,--listen", "HOST:PORT", &arguments->listen, "Where your application connects; port 0 takes a free one"},
          {"--schedule", "COMMANDS", &arguments->schedule, "Such as \"wait 10s; refuse; wait 2s; heal; repeat\""},
          {"-f,--file", "FILE", &arguments->file, "A schedule in a file"},
      },
      [arguments] { return run_proxy(*arguments); },
      {{"rookery proxy --server zk1:2181", "Type the faults"},
       {"rookery proxy --server zk1:2181 --schedule 'wait 30s; expire; repeat'",
        "Expire the sessions every 30 seconds"}},
  };
}

}  // namespace rookery::cli
