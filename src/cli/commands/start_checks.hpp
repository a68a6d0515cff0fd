#pragma once

// The checks that `serve` makes around opening the store. Those that can refuse to start run before the store is
// opened, so that a refusal changes no file.

#include <functional>
#include <string>
#include <string_view>

#include "offline/baseline.hpp"
#include "server/config/config.hpp"

namespace rookery::cli {

/// Returns the command line that would import ZooKeeper's data from the given folders, for use in error messages.
using ImportLine = std::function<std::string(const offline::DataFolders&)>;

/// Call this if there is no store yet. Throws Failure if creating one is not allowed, or if the start would fail after
/// creating it.
void check_first_start(const config::Config& config, const ImportLine& import_line);

/// Call this if there is a store. Throws Failure if ZooKeeper has changed nodes since the store was made.
void check_later_start(const config::Config& config, const ImportLine& import_line);

/// If the autocreate keys forbid starting without data, allows this member to join an existing ensemble but not to
/// create a new one.
void limit_founding(config::Config& config);
/// Deletes the `initialize` files, which allow one start without data. Call this once the server is serving.
void remove_initialize_markers(const config::Config& config);

/// Records a baseline of ZooKeeper's files if the store has none. Call this once the store is open.
void ensure_baseline(const config::Config& config);

/// Replaces the store's baseline of ZooKeeper's files.
void save_baseline(const config::Config& config, std::string_view baseline);

}  // namespace rookery::cli
