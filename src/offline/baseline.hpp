#pragma once

// If ZooKeeper serves again after an import, Rookery's store lacks whatever ZooKeeper writes then. To detect this, the
// store keeps a baseline, which records how far ZooKeeper's files went. Each start compares the files with the
// baseline. Deleting, moving or copying ZooKeeper's files does not count as a change.

#include <functional>
#include <optional>
#include <string>

#include "offline/files.hpp"

namespace rookery::offline {

/// A dataDir and a dataLogDir, which may be the same folder.
struct DataFolders {
  Path data_dir;
  Path log_dir;
};

/// Receives a warning for each folder that cannot be read. Such a folder counts as empty and is no error, because
/// ZooKeeper's old files may belong to another user.
using Warn = std::function<void(const std::string&)>;

/// Returns the encoded baseline of the server's own folders and, for an import, of the folders that the import reads.
std::string take_baseline(const DataFolders& own, const std::optional<DataFolders>& source, const Warn& warn);

struct LaterChange {
  Path file;  ///< The snapshot or log that shows the change.
  DataFolders folders;
};

/// Looks for a sign that ZooKeeper has changed a node since the baseline in `file` was taken. A session that was only
/// opened and closed, such as that of `rookery diff`, is no change. Throws Failure if `file` cannot be read.
std::optional<LaterChange> find_later_change(const Path& file, const DataFolders& own, const Warn& warn);

}  // namespace rookery::offline
