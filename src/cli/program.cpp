#include "cli/command.hpp"
#include "cli/commands/inspect.hpp"
#include "cli/exit.hpp"

namespace rookery::cli {
namespace {

/// Makes `command` exit with status 1 on every failure, for the commands that are documented to do so.
Command exiting_with_one(Command command) {
  command.run = [run = std::move(command.run)] {
    try {
      return run();
    } catch (const CommandError& stop) {
      throw Failure(stop.what());
    }
  };
  return command;
}

}  // namespace

Command program() {
  return {
      .name = "rookery",
      .summary = "A coordination server for ZooKeeper clients.",
      .examples = {{"rookery serve", "Run a server on 127.0.0.1:2181, with its data in ./data"},
                   {"rookery serve --help", "Each subcommand has help, with examples"}},
      .subcommands =
          {
              serve_command(),
              ls_command(),
              tree_command(),
              get_command(),
              set_command(),
              create_command(),
              rm_command(),
              stat_command(),
              acl_command(),
              quota_command(),
              watch_command(),
              history_command(),
              shell_command(),
              lock_command(),
              status_command(),
              sessions_command(),
              locks_command(),
              watches_command(),
              top_command(),
              exiting_with_one(members_command()),
              recover_command(),
              exiting_with_one(backup_command()),
              restore_command(),
              check_command(),
              import_command(),
              export_command(),
              exiting_with_one(diff_command()),
              bench_command(),
              drill_command(),
              proxy_command(),
              completion_command(),
              manual_command(),
          },
  };
}

}  // namespace rookery::cli
