#include <fmt/core.h>

#include <memory>

#include "cli/commands/local_store.hpp"
#include "cli/progress.hpp"
#include "offline/backup_file.hpp"
#include "offline/data_folder.hpp"
#include "offline/epoch.hpp"
#include "offline/recovery.hpp"
#include "offline/snapshot.hpp"

namespace rookery::cli {
namespace {

struct Arguments {
  std::optional<std::string> target;
  std::optional<std::string> backup;
  std::optional<std::string> last_zxid;
  LocalStore store;
};

/// Refuses to export from a member that had other voters. The others may have committed writes without this member,
/// even if it was the leader, and nothing on its own disk would show that.
void require_only_voter(const offline::LogEnd& end, Zxid reached) {
  if (end.is_only_voter) return;
  throw Failure(fmt::format(
      "this member of an ensemble cannot know whether it has every write. Its data reaches zxid {:#x}, and its log "
      "ends in term {}, at entry {}. Give --last-zxid with the zxid that srvr last showed on the leader. Failing that, "
      "run this on every stopped member, choose the one whose log ends last, by term and then by entry, and give its "
      "zxid",
      to_int(reached), end.term, end.index));
}

int export_data(const Arguments& arguments) {
  if (!arguments.target) throw Failure("name ZooKeeper's new dataDir: rookery export ZOOKEEPER_DATA_DIR [ZOO_CFG]");
  const offline::Path target = *arguments.target;
  if (!offline::snapshots_in(target).empty() || !offline::logs_in(target).empty()) {
    throw Failure(
        fmt::format("{} holds ZooKeeper's files already; move them away, or name another folder", target.string()));
  }

  const Zxid must_reach = arguments.last_zxid ? parse_last_zxid(*arguments.last_zxid) : Zxid{};
  const offline::Progress progress = progress_line();
  state::Machine machine;
  if (arguments.backup) {
    offline::load_backup(*arguments.backup, machine, progress);
  } else {
    const auto store = store::Store::open_to_read(location_of(arguments.store.load()));
    progress("Reading the store", 0, 1);
    const offline::LogEnd end = offline::replay(*store, machine);
    if (!arguments.last_zxid) require_only_voter(end, machine.last_zxid());
  }
  if (machine.last_zxid() < must_reach) {
    throw Failure(fmt::format("the data ends at zxid {:#x}, before --last-zxid {:#x}: {}", to_int(machine.last_zxid()),
                              to_int(must_reach),
                              arguments.backup ? "take a newer backup" : "this member was behind, so export another"));
  }

  // ZooKeeper's zxids must continue above any that Rookery has used. Rookery's zxid is a plain 64-bit counter, whose
  // upper 32 bits ZooKeeper reads as the epoch. The lower bits may be about to overflow, and Rookery may have used more
  // zxids since a backup was taken. So the next epoch may be in use already, and the snapshot starts the one after it.
  const offline::Path path =
      offline::snapshot_path(target, offline::start_of_epoch(offline::epoch_of(machine.last_zxid()) + 2));
  create_directories(path.parent_path());
  offline::NewFile file(path);
  discard_on_signal(file);
  offline::write_snapshot(machine, [&](std::string_view bytes) { file.write(bytes); }, progress);
  file.commit();
  print_line(fmt::format("Exported {} nodes, up to zxid {:#x}, to {}.", machine.tree().node_count(),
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
          {"--last-zxid", "ZXID", &arguments->last_zxid, "Stop unless the data reaches this zxid, which srvr showed"},
      }),
      [arguments] { return export_data(*arguments); },
      {{"rookery export /var/lib/zookeeper-new zoo.cfg", "From a stopped single server"},
       {"rookery export /var/lib/zookeeper-new zoo.cfg --last-zxid 0x1a2b", "From the last leader of an ensemble"},
       {"rookery export /var/lib/zookeeper-new --backup nightly.backup", "From a backup"}},
  };
}

}  // namespace rookery::cli
