#include "cli/commands/start_checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/log.hpp"
#include "cli/commands/local_store.hpp"
#include "server/rehearsal.hpp"

namespace rookery::cli {
namespace {

using offline::Path;

void log_warning(const std::string& message) { log::warning("{}", message); }

/// Returns both possible paths of the `initialize` file. zkServer-initialize.sh creates it in dataDir, but ZooKeeper
/// looks for it in dataLogDir.
std::array<Path, 2> initialize_markers(const config::Config& config) {
  const offline::DataFolders folders = folders_of(config);
  return {folders.data_dir / "initialize", folders.log_dir / "initialize"};
}

/// Whether db.autocreate and datadir.autocreate allow a start without data. Operators turn them off to guard against an
/// unmounted volume, which looks like an empty folder.
bool may_start_empty(const config::Config& config) {
  if (std::ranges::any_of(initialize_markers(config), [](const Path& marker) { return exists(marker); })) return true;
  // With datadir.autocreate=false, ZooKeeper requires the subfolder version-2 in both folders.
  const offline::DataFolders folders = folders_of(config);
  const bool is_prepared = is_directory(folders.data_dir / "version-2") && is_directory(folders.log_dir / "version-2");
  return config.creates_database && (config.creates_directories || is_prepared);
}

std::string_view autocreate_key(const config::Config& config) {
  return config.creates_database ? "datadir.autocreate" : "db.autocreate";
}

/// Every member of an ensemble prints this advice. It must say to import on only one of them, because each member that
/// imports becomes a separate ensemble.
std::string_view steps_before_import(const config::Config& config) {
  return config.settings.servers.size() > 1
             ? "stop all of ZooKeeper's members. Move version-2 away on all but the last leader, and only there run"
             : "stop ZooKeeper and run";
}

}  // namespace

void check_first_start(const config::Config& config, const ImportLine& import_line) {
  try {
    check_location(location_of(config), store::Purpose::open);
  } catch (const store::HoldsZooKeeper& refusal) {
    throw Failure(fmt::format("{}. To take it over, {}: {}", refusal.what(), steps_before_import(config),
                              import_line(folders_of(config))));
  }
  if (config.settings.servers.size() <= 1 && !may_start_empty(config)) {
    throw Failure(fmt::format(
        "{} holds no data, and {}=false forbids starting without any. If it is meant to be empty, create the file {}",
        config.data_dir.string(), autocreate_key(config), initialize_markers(config).front().string()));
  }
  server::rehearse_start(config, server::BusyPorts::refuse);
}

void limit_founding(config::Config& config) {
  if (config.settings.servers.size() <= 1 || may_start_empty(config)) return;
  config.settings.may_found = false;
  if (has_store(location_of(config))) return;
  log::warning(
      "this member has no data, and with {}=false it only joins an ensemble that has some. To found a new one, create "
      "the file {} on every voter, and restart them",
      autocreate_key(config), initialize_markers(config).front().string());
}

void check_later_start(const config::Config& config, const ImportLine& import_line) {
  const Path baseline = baseline_file(config);
  if (!exists(baseline)) return;
  const auto change = offline::find_later_change(baseline, folders_of(config), log_warning);
  if (!change) return;
  const store::Location location = location_of(config);
  throw Failure(fmt::format(
      "ZooKeeper's files have moved on since this store was made: {} may have changes that the store lacks. To go on "
      "without those changes, delete {}. To go on with ZooKeeper's data instead of the store's, move {} and {} "
      "away{}, {}: {}",
      change->file.string(), baseline.string(), state_folder(location).string(), log_folder(location).string(),
      config.settings.servers.size() > 1 ? " on every member" : "", steps_before_import(config),
      import_line(change->folders)));
}

void remove_initialize_markers(const config::Config& config) {
  for (const Path& marker : initialize_markers(config)) {
    std::error_code failure;
    if (exists(marker, failure)) remove(marker, failure);
    if (failure) log::warning("cannot delete {}: {}", marker.string(), failure.message());
  }
}

void ensure_baseline(const config::Config& config) {
  if (exists(baseline_file(config))) return;
  try {
    save_baseline(config, offline::take_baseline(folders_of(config), std::nullopt, log_warning));
  } catch (const Failure& failure) {
    log_warning(failure.what());  // The server can run without a baseline, and the next start tries again.
  }
}

void save_baseline(const config::Config& config, std::string_view baseline) {
  remove(baseline_file(config));  // An interrupted import may have left this file behind.
  offline::NewFile file(baseline_file(config));
  file.write(baseline);
  file.commit();
}

}  // namespace rookery::cli
