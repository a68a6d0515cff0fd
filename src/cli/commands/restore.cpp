#include <fmt/core.h>

#include <memory>

#include "cli/commands/local_store.hpp"
#include "cli/commands/new_store.hpp"
#include "cli/progress.hpp"
#include "offline/backup_file.hpp"

namespace rookery::cli {
namespace {

struct Arguments {
  std::optional<std::string> backup;
  LocalStore store;
};

int restore(const Arguments& arguments) {
  if (!arguments.backup) throw Failure("name the backup: rookery restore BACKUP [ZOO_CFG]");
  const config::Config config = arguments.store.load(print_warning);
  const NewStore store(config);
  const offline::Progress progress = progress_line();
  offline::BackupSummary summary;
  store.make(
      [&](const offline::VisitRecord& visit) { summary = offline::read_backup(*arguments.backup, visit, progress); });
  print_line(fmt::format("Restored {} nodes, up to zxid {:#x}, into {}. All sessions end at its first start.",
                         summary.nodes, to_int(summary.zxid), config.data_dir.string()));
  if (config.settings.servers.size() > 1)
    print_line("Restore on no other member: they join this one, with nothing but myid in their folders.");
  return 0;
}

}  // namespace

Command restore_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {
      "restore",
      "Make a server's store from a backup, where there is none",
      arguments->store.options({{"BACKUP", "", &arguments->backup, "A file from `rookery backup`"}}),
      [arguments] { return restore(*arguments); },
      {{"rookery restore nightly.backup zoo.cfg", "Before the server's first start"}},
  };
}

}  // namespace rookery::cli
