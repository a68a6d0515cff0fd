#pragma once

// How a subcommand that works on a stopped server's files finds them: by the same settings as `serve`.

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

  /// `own`, and then the options that fill this.
  std::vector<Option> options(std::vector<Option> own);
  config::Config load(const config::Warn& warn = [](const std::string& /*warning*/) {}) const;
};

store::Location location_of(const config::Config& config);

/// The server's dataDir and dataLogDir, as places where ZooKeeper may have files too.
offline::DataFolders folders_of(const config::Config& config);

/// Where the store keeps its baseline of ZooKeeper's files.
offline::Path baseline_file(const config::Config& config);

/// The value of a --last-zxid.
Zxid parse_last_zxid(const std::string& text);

/// The value of a --set.
config::Property parse_assignment(std::string_view assignment);

/// The command that imports `source` into the store of `serve` with these settings, ready for a shell.
std::string import_line(const offline::DataFolders& source, const std::optional<std::string>& file,
                        const std::vector<config::Property>& overrides, const config::Config& config);

}  // namespace rookery::cli
