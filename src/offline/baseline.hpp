#pragma once

// If ZooKeeper serves again after an import, the store lacks what it writes then. So a store keeps a baseline of how
// far ZooKeeper's files went, and each start compares the files with it. Files that are deleted, moved away or copied
// do not count as changes.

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

/// Is told of folders that cannot be read. They count as empty, since an archive may belong to another user.
using Warn = std::function<void(const std::string&)>;

/// The encoded baseline of the server's own folders, and of those that it is imported from.
std::string take_baseline(const DataFolders& own, const std::optional<DataFolders>& source, const Warn& warn);

struct LaterChange {
  Path file;  ///< The snapshot or log that shows it.
  DataFolders folders;
};

/// The first sign that ZooKeeper has changed a node since the baseline in `file` was taken. A session that only came
/// and went, such as that of `rookery diff`, is no change. Throws Failure if `file` cannot be read.
std::optional<LaterChange> find_later_change(const Path& file, const DataFolders& own, const Warn& warn);

}  // namespace rookery::offline
