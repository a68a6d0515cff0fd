#pragma once

// What `serve` makes sure of before it opens the store, so that a refusal leaves every file as it was.

#include <functional>
#include <string>
#include <string_view>

#include "offline/baseline.hpp"
#include "server/config/config.hpp"

namespace rookery::cli {

/// Gives the command that imports from those folders.
using ImportLine = std::function<std::string(const offline::DataFolders&)>;

/// Where there is no store yet. Throws Failure if none may be made, or if the start would fail after making it.
void check_first_start(const config::Config& config, const ImportLine& import_line);

/// Where there is a store. Throws Failure if ZooKeeper has changed nodes since it was made.
void check_later_start(const config::Config& config, const ImportLine& import_line);

/// Where the autocreate keys forbid an empty start, lets a member of an ensemble join the others but not found with
/// them.
void limit_founding(config::Config& config);
/// Once the server serves: the marker has allowed one empty start, and must not allow another.
void remove_initialize_markers(const config::Config& config);

/// Once the store is open: takes a baseline if the store has none.
void note_start(const config::Config& config);

/// Replaces the store's baseline of ZooKeeper's files.
void save_baseline(const config::Config& config, std::string_view baseline);

}  // namespace rookery::cli
