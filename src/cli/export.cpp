#include <fmt/core.h>

#include <memory>

#include "cli/local_store.hpp"
#include "cli/progress.hpp"
#include "migrate/backup_file.hpp"
#include "migrate/data_folder.hpp"
#include "migrate/snapshot.hpp"
#include "server/recovery.hpp"

namespace rookery::cli {
namespace {

struct Arguments {
  std::optional<std::string> target;
  std::optional<std::string> backup;
  LocalStore store;
};

int export_data(const Arguments& arguments) {
  if (!arguments.target) throw Failure("name ZooKeeper's new dataDir: rookery export ZOOKEEPER_DATA_DIR [ZOO_CFG]");
  const migrate::Path target = *arguments.target;
  if (!migrate::snapshots_in(target).empty() || !migrate::logs_in(target).empty()) {
    throw Failure(
        fmt::format("{} holds ZooKeeper's files already; move them away, or name another folder", target.string()));
  }

  const migrate::Progress progress = progress_line();
  state::Machine machine;
  if (arguments.backup) {
    migrate::load_backup(*arguments.backup, machine, progress);
  } else {
    const store::Store store(existing_store(arguments.store.load()));
    progress("Reading the store", 0, 1);
    server::replay(store, machine);
  }

  // Our counter may stand anywhere in what ZooKeeper takes for an epoch, and may have run on since a backup. So a
  // whole epoch is left out.
  const migrate::Path path =
      migrate::snapshot_path(target, migrate::start_of_epoch(migrate::epoch_of(machine.last_zxid()) + 2));
  create_directories(path.parent_path());
  migrate::NewFile file(path);
  discard_on_signal(file);
  migrate::write_snapshot(machine, [&](std::string_view bytes) { file.write(bytes); }, progress);
  file.commit();
  say(fmt::format("Exported {} nodes, up to zxid {:#x}, to {}.", machine.tree().node_count(),
                  to_int(machine.last_zxid()), path.string()));
  return 0;
}

}  // namespace

Command export_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {
      "export",
      "Write a snapshot that ZooKeeper starts from, of a stopped server or a backup",
      arguments->store.options({
          {"ZOOKEEPER_DATA_DIR", "", &arguments->target, "The dataDir for ZooKeeper, without files of its own"},
          {"--backup", "FILE", &arguments->backup, "Read this backup, and not a server's store"},
      }),
      [arguments] { return export_data(*arguments); },
      {{"rookery export /var/lib/zookeeper-new zoo.cfg", "From a stopped server"},
       {"rookery export /var/lib/zookeeper-new --backup nightly.backup", "From a backup"}},
  };
}

}  // namespace rookery::cli
