#pragma once

// ZooKeeper's dataDir and dataLogDir. Each may be given with or without the version-2 that holds the files.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "offline/files.hpp"
#include "offline/image.hpp"
#include "offline/progress.hpp"

namespace rookery::offline {

struct DataFile {
  Zxid zxid{};  ///< In its name.
  Path path;
  std::filesystem::file_time_type written;

  auto operator<=>(const DataFile&) const = default;
};

/// Both by zxid, and empty if there is no such folder.
std::vector<DataFile> snapshots_in(const Path& folder);
std::vector<DataFile> logs_in(const Path& folder);

/// The name of a snapshot in `data_dir`.
Path snapshot_path(const Path& data_dir, Zxid zxid);

/// What the operator knows beyond the files.
struct Expectations {
  std::optional<Zxid> last_zxid;  ///< ZooKeeper had got at least this far.
  bool ignores_digest = false;
};

/// The newest whole snapshot and the logs after it, settled, with `last_zxid` at the start of the next epoch: other
/// members may have given out more zxids of this one. Tells `note` what it used and what it passed over. Changes no
/// file, and throws Failure on damage, a gap, or a tree that differs from ZooKeeper's digest.
Image load_zookeeper(const Path& data_dir, const Path& log_dir, const std::function<void(const std::string&)>& note,
                     const Progress& progress = no_progress, const Expectations& expected = {});

}  // namespace rookery::offline
