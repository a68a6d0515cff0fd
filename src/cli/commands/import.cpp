#include <fmt/format.h>

#include <memory>

#include "cli/commands/local_store.hpp"
#include "cli/commands/new_store.hpp"
#include "cli/progress.hpp"
#include "offline/data_folder.hpp"
#include "offline/epoch.hpp"
#include "offline/records.hpp"

namespace rookery::cli {
namespace {

using offline::Path;

struct Arguments {
  std::optional<std::string> source;
  std::optional<std::string> source_logs;
  std::optional<std::string> last_zxid;
  bool ignores_digest = false;
  bool is_snapshot_only = false;
  bool is_dry_run = false;
  LocalStore store;
};

Path log_dir_of(const Arguments& arguments, const config::Config& config) {
  if (arguments.source_logs) return *arguments.source_logs;
  // If the source is the server's own dataDir, the zoo.cfg is ZooKeeper's too, and its dataLogDir has ZooKeeper's logs.
  const bool is_in_place = exists(config.data_dir) && equivalent(config.data_dir, Path(*arguments.source));
  return is_in_place && !offline::logs_in(config.log_dir).empty() ? config.log_dir : Path(*arguments.source);
}

offline::Expectations expectations_of(const Arguments& arguments) {
  offline::Expectations expected{.ignores_digest = arguments.ignores_digest};
  if (!arguments.last_zxid) return expected;
  expected.last_zxid = parse_last_zxid(*arguments.last_zxid);
  if (offline::counter_of(*expected.last_zxid) == 0) {
    throw Failure(fmt::format("--last-zxid {} is the start of an epoch, and in no log: take one after a write",
                              *arguments.last_zxid));
  }
  return expected;
}

int import_data(const Arguments& arguments) {
  if (!arguments.source) throw Failure("name ZooKeeper's dataDir: rookery import ZOOKEEPER_DATA_DIR [ZOO_CFG]");
  const Path source = *arguments.source;
  const config::Config config = arguments.store.load(print_warning);
  const Path logs = log_dir_of(arguments, config);
  if (offline::logs_in(logs).empty()) {
    if (offline::snapshots_in(source).empty())
      throw Failure(fmt::format("{} holds no snapshot.* or log.* files of ZooKeeper's", source.string()));
    if (!arguments.is_snapshot_only) {
      throw Failure(
          fmt::format("{} holds no log.* files, which have the writes since the last snapshot. Name "
                      "ZooKeeper's dataLogDir with --zookeeper-log-dir; if there are none, add --no-logs",
                      logs.string()));
    }
  }

  const offline::Expectations expected = expectations_of(arguments);
  const NewStore store(config, offline::DataFolders{source, logs});
  const offline::Progress progress = progress_line();
  const offline::ZooKeeperState zookeeper = offline::load_zookeeper(source, logs, print_line, progress, expected);
  store.check_size(*zookeeper.tree);
  if (!arguments.is_dry_run)
    store.make([&](const offline::VisitRecord& visit) { offline::write_records(zookeeper, visit, progress); });
  print_line(fmt::format("{} {} nodes and {} sessions into {}. Zxids go on from {:#x}.",
                         arguments.is_dry_run ? "Would import" : "Imported", zookeeper.tree->node_count(),
                         zookeeper.session_timeouts.size(), config.data_dir.string(), to_int(zookeeper.last_zxid)));
  if (config.settings.servers.size() > 1 && !arguments.is_dry_run)
    print_line("Import on no other member: they join this one, with nothing but myid in their folders.");
  return 0;
}

}  // namespace

Command import_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {
      "import",
      "Make a server's store from the files of a stopped ZooKeeper, which stay as they are",
      arguments->store.options({
          {"ZOOKEEPER_DATA_DIR", "", &arguments->source, "ZooKeeper's dataDir; it may be the server's own"},
          {"--zookeeper-log-dir", "DIR", &arguments->source_logs,
           "ZooKeeper's dataLogDir, if ZOO_CFG does not give it"},
          {"--last-zxid", "ZXID", &arguments->last_zxid, "Stop unless the files reach this zxid, which srvr showed"},
          {"--ignore-digest", "", &arguments->ignores_digest, "Accept a tree that differs from ZooKeeper's digest"},
          {"--no-logs", "", &arguments->is_snapshot_only, "Accept a snapshot that comes without any log"},
          {"-n,--dry-run", "", &arguments->is_dry_run,
           "Make every check of the import and of the start, and write nothing"},
      }),
      [arguments] { return import_data(*arguments); },
      {{"rookery import /var/lib/zookeeper zoo.cfg --dry-run", "Find out whether it would work"},
       {"rookery import /var/lib/zookeeper zoo.cfg", "Do it"}},
  };
}

}  // namespace rookery::cli
