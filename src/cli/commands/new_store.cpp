#include "cli/commands/new_store.hpp"

#include <fmt/core.h>

#include "base/log.hpp"
#include "cli/commands/local_store.hpp"
#include "cli/commands/start_checks.hpp"
#include "cli/progress.hpp"
#include "offline/backup_file.hpp"
#include "offline/recovery.hpp"
#include "server/rehearsal.hpp"

namespace rookery::cli {

void print_warning(const std::string& message) { print_line("Warning: " + message); }

NewStore::NewStore(config::Config config, const std::optional<offline::DataFolders>& source)
    : config_(std::move(config)), is_import_(source.has_value()) {
  check_location(location_of(config_), store::Purpose::fill);
  log::set_level(log::Level::warning);  // Hides the lines in which the rehearsal of the start logs its addresses.
  if (is_import_) server::rehearse_start(config_, server::BusyPorts::ignore);
  try {
    if (is_import_) log::set_level(log::Level::error);  // The first rehearsal has already printed the warnings.
    server::rehearse_start(config_, server::BusyPorts::refuse);
  } catch (const Failure& busy) {
    // This is only a warning, because ZooKeeper or the server being replaced may still hold the ports until the switch.
    print_warning(fmt::format("a start at this moment would fail: {}", busy.what()));
  }
  log::set_level(log::Level::info);
  // The baseline is taken before ZooKeeper's files are read, so that it never includes a write that the import missed.
  baseline_ = offline::take_baseline(folders_of(config_), source, print_warning);
}

void NewStore::check_size(const state::Tree& tree) const {
  const std::uint64_t bytes = tree.bytes();
  if (bytes <= config_.settings.max_tree_bytes) return;
  throw Failure(
      fmt::format("the tree takes {} bytes, which is above maxTreeBytes ({}), so the server would refuse writes. Raise "
                  "maxTreeBytes; unless set, it is a quarter of the memory",
                  bytes, config_.settings.max_tree_bytes));
}

void NewStore::make(const Records& records) const {
  if (!is_import_) records(offline::ignore_record);
  offline::make_store(location_of(config_), config_.settings.member, [&](const offline::WriteRecord& write) {
    records(write);
    save_baseline(config_, baseline_);
  });
}

}  // namespace rookery::cli
