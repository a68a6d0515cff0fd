#include "offline/data_folder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "base/check.hpp"
#include "offline/compression.hpp"
#include "offline/digest.hpp"
#include "offline/epoch.hpp"
#include "offline/log.hpp"
#include "offline/snapshot.hpp"

namespace rookery::offline {
namespace {

using Note = std::function<void(const std::string&)>;

constexpr std::string_view subfolder = "version-2";

/// The folder that holds the files: version-2 inside `folder` if that exists, and otherwise `folder` itself.
Path files_of(const Path& folder) { return is_directory(folder / subfolder) ? folder / subfolder : folder; }

/// The files whose names are `prefix`, a zxid in hexadecimal and one of `ends`, ordered by zxid.
std::vector<DataFile> list(const Path& folder, std::string_view prefix, std::initializer_list<std::string_view> ends) {
  std::vector<DataFile> files;
  if (!is_directory(folder)) return files;
  for (const auto& entry : std::filesystem::directory_iterator(files_of(folder))) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(prefix)) continue;
    std::int64_t zxid = 0;
    const auto [rest, error] = std::from_chars(name.data() + prefix.size(), name.data() + name.size(), zxid, 16);
    if (error == std::errc{} && zxid >= 0 && std::ranges::count(ends, std::string_view(rest)) > 0)
      files.push_back({Zxid{zxid}, entry.path(), entry.last_write_time()});
  }
  std::ranges::sort(files);
  return files;
}

std::string uncompressed(const Path& file, std::string bytes) {
  if (file.extension() == ".gz") return gunzip(bytes);
  if (file.extension() == ".snappy") return unsnappy(bytes);
  return bytes;
}

/// The state onto which the logs are replayed.
struct Start {
  ZooKeeperState zookeeper;
  Zxid must_reach{};  ///< The snapshots prove that ZooKeeper got this far, so the logs must reach this zxid.
  bool has_snapshot = false;
};

/// Loads the newest snapshot that is complete. A crash can leave the newest file unfinished, and an older snapshot is
/// just as good if the logs cover everything since.
Start load_snapshot(const std::vector<DataFile>& snapshots, const Note& note, const Progress& progress) {
  const Zxid newest = snapshots.empty() ? Zxid{} : snapshots.back().zxid;
  for (const DataFile& file : std::views::reverse(snapshots)) {
    std::string bytes = InputFile(file.path).read_rest();
    try {
      ZooKeeperState zookeeper = read_snapshot(uncompressed(file.path, std::move(bytes)), progress);
      // Replaying starts at the zxid in the file's name, which is where ZooKeeper was when it began the snapshot.
      const Zxid shown = std::exchange(zookeeper.last_zxid, file.zxid);
      note(fmt::format("Read {}", file.path.string()));
      return {std::move(zookeeper), std::max(shown, newest), true};
    } catch (const Failure& failure) {
      note(fmt::format("Cannot use {}: {}", file.path.string(), failure.what()));
    }
  }
  return {ZooKeeperState::fresh(), newest, false};
}

void replay_logs(const std::vector<DataFile>& logs, ZooKeeperState& zookeeper, const Note& note,
                 const Progress& progress) {
  for (auto file = logs.begin(); file != logs.end(); ++file) {
    // A log is not needed if the next one begins at or before the first transaction that is still to be replayed.
    if (file + 1 != logs.end() && to_int(file[1].zxid) - 1 <= to_int(zookeeper.last_zxid)) continue;
    const std::string name = file->path.string();
    const std::string bytes = InputFile(file->path).read_rest();
    try {
      const Replayed replayed = replay_log(bytes, zookeeper, progress);
      note(fmt::format("Replayed {} transactions of {}", replayed.transactions, name));
      if (replayed.torn_at)
        note(fmt::format("Left out its last entry, at byte {}, which a crash cut off", *replayed.torn_at));
    } catch (const Failure& failure) {
      throw Failure(fmt::format("{}: {}. Import from another member's files", name, failure.what()));
    }
  }
}

/// Each transaction carries a digest of the tree that the leader computed. So this check also catches a member whose
/// tree had diverged from the leader's.
void check_digest(const ZooKeeperState& zookeeper, bool is_ignored, const Note& note) {
  if (!zookeeper.digest || zookeeper.digest_zxid != zookeeper.last_zxid)
    return note("The files hold no digest of the last tree, so it is compared with none");
  if (has_digest(zookeeper, *zookeeper.digest)) return note("The tree has the digest that ZooKeeper recorded");
  const std::string finding =
      fmt::format("tree differs from the digest that ZooKeeper recorded at zxid {:#x}", to_int(zookeeper.last_zxid));
  if (!is_ignored)
    throw Failure(fmt::format("the {}. Import from another member's files, or add --ignore-digest", finding));
  note(fmt::format("Warning: the {}", finding));
}

/// After each snapshot, ZooKeeper begins a new log at its next write. So if no log begins after the newest snapshot, a
/// log may be missing. The previous log can run past the snapshot's zxid, but only by the requests that were in flight,
/// of which ZooKeeper allows 1,000. A log that runs further than that was still being written, and so is the newest.
bool may_lack_newest_log(const std::vector<DataFile>& snapshots, const std::vector<DataFile>& logs, Zxid last) {
  return !snapshots.empty() && !logs.empty() && logs.back().zxid <= snapshots.back().zxid &&
         to_int(last) - to_int(snapshots.back().zxid) <= 1'000;
}

/// The last epoch that the member accepted from a leader. A standalone server has no such file, and gets 0.
std::int64_t accepted_epoch(const Path& data_dir) {
  const Path file = files_of(data_dir) / "acceptedEpoch";
  if (!exists(file)) return 0;
  const std::string text = InputFile(file).read(32);
  std::uint32_t epoch = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), epoch).ec != std::errc{})
    throw Failure(fmt::format("{} holds no epoch", file.string()));
  return epoch;
}

}  // namespace

std::vector<DataFile> snapshots_in(const Path& folder) { return list(folder, "snapshot.", {"", ".gz", ".snappy"}); }

std::vector<DataFile> logs_in(const Path& folder) { return list(folder, "log.", {""}); }

Path snapshot_path(const Path& data_dir, Zxid zxid) {
  return data_dir / subfolder / fmt::format("snapshot.{:x}", to_int(zxid));
}

ZooKeeperState load_zookeeper(const Path& data_dir, const Path& log_dir, const Note& note, const Progress& progress,
                              const Expectations& expected) {
  const std::vector<DataFile> snapshots = snapshots_in(data_dir);
  const std::vector<DataFile> logs = logs_in(log_dir);
  auto [zookeeper, must_reach, has_snapshot] = load_snapshot(snapshots, note, progress);
  // Release 3.4 writes no snapshot at its first start, so logs alone are enough if they begin with the first
  // transaction.
  if (!has_snapshot && (logs.empty() || counter_of(logs.front().zxid) != 1 || epoch_of(logs.front().zxid) > 1)) {
    throw Failure(
        fmt::format("{} has no whole snapshot, and no log goes back to the first transaction", data_dir.string()));
  }
  replay_logs(logs, zookeeper, note, progress);
  if (zookeeper.last_zxid < must_reach) {
    throw Failure(fmt::format("there is a gap: the logs in {} end at zxid {:#x}, but a snapshot shows {:#x}",
                              log_dir.string(), to_int(zookeeper.last_zxid), to_int(must_reach)));
  }
  if (expected.last_zxid && zookeeper.last_zxid < *expected.last_zxid) {
    throw Failure(
        fmt::format("the files end at zxid {:#x}, before --last-zxid {:#x}: a log is missing from {}, or this "
                    "member was behind",
                    to_int(zookeeper.last_zxid), to_int(*expected.last_zxid), log_dir.string()));
  }
  if (snapshots != snapshots_in(data_dir) || logs != logs_in(log_dir))
    throw Failure("ZooKeeper's files changed while they were read; stop ZooKeeper first");

  note(fmt::format("ZooKeeper's last zxid is {:#x}", to_int(zookeeper.last_zxid)));
  check_digest(zookeeper, expected.ignores_digest, note);
  if (!expected.last_zxid && may_lack_newest_log(snapshots, logs, zookeeper.last_zxid)) {
    note(
        "Warning: no log begins after the newest snapshot. Unless ZooKeeper wrote next to nothing since, its newest "
        "log is missing; --last-zxid settles it");
  }
  const std::size_t dropped = prepare_to_serve(zookeeper);
  if (dropped > 0)
    note(fmt::format("Dropped {} ephemeral nodes whose sessions are gone, as ZooKeeper does at a start", dropped));
  const std::int64_t epoch = std::max(epoch_of(zookeeper.last_zxid), accepted_epoch(data_dir)) + 1;
  if (epoch > std::numeric_limits<std::int32_t>::max()) throw Failure("ZooKeeper has used up its epochs");
  zookeeper.last_zxid = start_of_epoch(epoch);
  return std::move(zookeeper);
}

}  // namespace rookery::offline
