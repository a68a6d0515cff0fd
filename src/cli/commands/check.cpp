#include <fmt/core.h>

#include <memory>

#include "cli/commands/local_store.hpp"
#include "cli/progress.hpp"
#include "offline/backup_file.hpp"
#include "offline/recovery.hpp"

namespace rookery::cli {
namespace {

struct Arguments {
  std::optional<std::string> target;
  std::optional<std::string> config;
  std::optional<std::string> log_dir;
};

/// Reads everything in the store that a server could read. That is a full check, because every read verifies a
/// checksum.
void read_store(const store::Store& store, state::Machine& machine, const offline::Progress& progress) {
  progress("Reading the store", 0, 1);
  offline::replay(store, machine);
  std::vector<BlockNumber> blocks;
  store.load_checkpoint([&](Table table, std::uint64_t id, std::string_view /*value*/) {
    if (table == Table::history_index && id != 0) blocks.push_back(id);
  });
  for (std::size_t done = 0; done < blocks.size(); ++done) {
    store.read_block(blocks[done]);
    progress("Reading the history", done, blocks.size());
  }
}

int check(const Arguments& arguments) {
  const offline::Progress progress = progress_line();
  state::Machine machine;
  std::string name = arguments.target.value_or("");
  if (arguments.target && !std::filesystem::is_directory(name)) {
    offline::load_backup(name, machine, progress);
  } else {
    const config::Config config = LocalStore{arguments.config, arguments.target, arguments.log_dir}.load();
    name = config.data_dir;
    read_store(*store::Store::open_to_read(location_of(config)), machine, progress);
  }
  print_line(fmt::format("{} is whole: {} nodes and {} sessions, up to zxid {:#x}.", name, machine.tree().node_count(),
                         machine.sessions().size(), to_int(machine.last_zxid())));
  return 0;
}

}  // namespace

Command check_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {
      "check",
      "Verify a backup, or the data of a stopped server",
      {
          {"PATH", "", &arguments->target, "A backup or a dataDir. By default that of --config, or ./data"},
          {"-c,--config", "ZOO_CFG", &arguments->config, "The server's zoo.cfg"},
          {"--data-log-dir", "DIR", &arguments->log_dir, "dataLogDir"},
      },
      [arguments] { return check(*arguments); },
      {{"rookery check nightly.backup", "A backup"}, {"rookery check --config zoo.cfg", "A stopped server's data"}},
  };
}

}  // namespace rookery::cli
