#pragma once

// Reads ZooKeeper's dataDir and dataLogDir. ZooKeeper keeps its files in a subfolder named version-2, and the functions
// that read accept either the folder or that subfolder.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "offline/files.hpp"
#include "offline/progress.hpp"
#include "offline/zookeeper_state.hpp"

namespace rookery::offline {

struct DataFile {
  Zxid zxid{};  ///< The zxid in the file's name.
  Path path;
  std::filesystem::file_time_type written;

  auto operator<=>(const DataFile&) const = default;
};

// Both lists are ordered by zxid. They are empty if the folder does not exist.
std::vector<DataFile> snapshots_in(const Path& folder);
std::vector<DataFile> logs_in(const Path& folder);

/// The path at which ZooKeeper would keep its snapshot of `zxid`.
Path snapshot_path(const Path& data_dir, Zxid zxid);

/// What the operator has said with --last-zxid and --ignore-digest.
struct Expectations {
  std::optional<Zxid> last_zxid;  ///< The files must reach at least this zxid.
  bool ignores_digest = false;
};

/// Loads the newest complete snapshot, replays the logs after it, and calls `prepare_to_serve`. The result's
/// `last_zxid` is the start of the next epoch, because other members may have given out more zxids of the last epoch.
///
/// `note` gets a line for each file that was used or rejected, and for each finding. No file is changed. Throws Failure
/// on damage, on a gap in the zxids, and on a tree that differs from ZooKeeper's digest.
ZooKeeperState load_zookeeper(const Path& data_dir, const Path& log_dir,
                              const std::function<void(const std::string&)>& note,
                              const Progress& progress = no_progress, const Expectations& expected = {});

}  // namespace rookery::offline
