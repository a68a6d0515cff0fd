#pragma once

// For subcommands that work on a stopped server's files. They find the files by the same settings as `serve`.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"
#include "offline/baseline.hpp"
#include "rookery/types.hpp"
#include "server/config/load.hpp"
#include "server/store/store.hpp"

namespace rookery::cli {

struct LocalStore {
  std::optional<std::string> file;
  std::optional<std::string> data_dir;
  std::optional<std::string> log_dir;
  std::vector<std::string> assignments;

  /// Returns `own` followed by the options that fill in this struct.
  std::vector<Option> options(std::vector<Option> own);
  config::Config load(const config::Warn& warn = [](const std::string& /*warning*/) {}) const;
};

store::Location location_of(const config::Config& config);

/// Returns the server's dataDir and dataLogDir, as the folders in which to look for ZooKeeper's files.
offline::DataFolders folders_of(const config::Config& config);

/// Returns the path of the baseline: the store's record of ZooKeeper's files at the time when the store was made. A
/// later start uses the baseline to detect that ZooKeeper has run since.
offline::Path baseline_file(const config::Config& config);

/// Parses the value of --last-zxid. Throws Failure.
Zxid parse_last_zxid(const std::string& text);

/// Parses the KEY=VALUE of --set. Throws Failure.
config::Property parse_assignment(std::string_view assignment);

/// Returns the `rookery import` command, quoted for a shell, that imports `source` into the store that `serve` would
/// use with these settings.
std::string import_line(const offline::DataFolders& source, const std::optional<std::string>& file,
                        const std::vector<config::Property>& overrides, const config::Config& config);

}  // namespace rookery::cli
