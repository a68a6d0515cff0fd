#include "offline/data_folder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "base/check.hpp"
#include "offline/compression.hpp"
#include "offline/digest.hpp"
#include "offline/log.hpp"
#include "offline/records.hpp"
#include "offline/snapshot.hpp"

namespace rookery::offline {
namespace {

using Note = std::function<void(const std::string&)>;

constexpr std::string_view subfolder = "version-2";

Path files_of(const Path& folder) { return is_directory(folder / subfolder) ? folder / subfolder : folder; }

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

struct Start {
  Image image;
  Zxid must_reach{};  ///< The files show that ZooKeeper had got this far.
  bool has_snapshot = false;
};

/// A crash leaves the snapshot unfinished that it interrupts. An older one is as good if the logs bridge the two.
Start load_snapshot(const std::vector<DataFile>& snapshots, const Note& note, const Progress& progress) {
  const Zxid newest = snapshots.empty() ? Zxid{} : snapshots.back().zxid;
  for (const DataFile& file : std::views::reverse(snapshots)) {
    std::string bytes = InputFile(file.path).read_rest();
    try {
      Image image = read_snapshot(uncompressed(file.path, std::move(bytes)), progress);
      const Zxid shown = std::exchange(image.last_zxid, file.zxid);
      note(fmt::format("Read {}", file.path.string()));
      return {std::move(image), std::max(shown, newest), true};
    } catch (const Failure& failure) {
      note(fmt::format("Cannot use {}: {}", file.path.string(), failure.what()));
    }
  }
  Start empty{.must_reach = newest};
  empty.image.plant();
  return empty;
}

void replay_logs(const std::vector<DataFile>& logs, Image& image, const Note& note, const Progress& progress) {
  for (auto file = logs.begin(); file != logs.end(); ++file) {
    if (file + 1 != logs.end() && to_int(file[1].zxid) - 1 <= to_int(image.last_zxid)) continue;
    const std::string name = file->path.string();
    const std::string bytes = InputFile(file->path).read_rest();
    try {
      const Replayed replayed = replay_log(bytes, image, progress);
      note(fmt::format("Replayed {} transactions of {}", replayed.transactions, name));
      if (replayed.torn_at)
        note(fmt::format("Left out its last entry, at byte {}, which a crash cut off", *replayed.torn_at));
    } catch (const Failure& failure) {
      throw Failure(fmt::format("{}: {}. Import from another member's files", name, failure.what()));
    }
  }
}

/// The digest in a log is the leader's, so this also shows a member whose tree had drifted from the others'.
void check_digest(const Image& image, bool is_ignored, const Note& note) {
  if (!image.digest || image.digest_zxid != image.last_zxid)
    return note("The files hold no digest of the last tree, so it is compared with none");
  if (has_digest(image, *image.digest)) return note("The tree has the digest that ZooKeeper recorded");
  const std::string finding =
      fmt::format("tree differs from the digest that ZooKeeper recorded at zxid {:#x}", to_int(image.last_zxid));
  if (!is_ignored)
    throw Failure(fmt::format("the {}. Import from another member's files, or add --ignore-digest", finding));
  note(fmt::format("Warning: the {}", finding));
}

/// ZooKeeper begins a log along with each snapshot, at its next write. The log before may pass the snapshot's zxid by
/// the requests that were under way, of which it allows a thousand.
bool may_lack_newest_log(const std::vector<DataFile>& snapshots, const std::vector<DataFile>& logs, Zxid last) {
  return !snapshots.empty() && !logs.empty() && logs.back().zxid <= snapshots.back().zxid &&
         to_int(last) - to_int(snapshots.back().zxid) <= 1'000;
}

/// The last epoch that the member had heard of; 0 for a single server.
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

Image load_zookeeper(const Path& data_dir, const Path& log_dir, const Note& note, const Progress& progress,
                     const Expectations& expected) {
  const std::vector<DataFile> snapshots = snapshots_in(data_dir);
  const std::vector<DataFile> logs = logs_in(log_dir);
  auto [image, must_reach, has_snapshot] = load_snapshot(snapshots, note, progress);
  // Release 3.4 takes no snapshot until it has to.
  if (!has_snapshot && (logs.empty() || counter_of(logs.front().zxid) != 1 || epoch_of(logs.front().zxid) > 1)) {
    throw Failure(
        fmt::format("{} has no whole snapshot, and no log goes back to the first transaction", data_dir.string()));
  }
  replay_logs(logs, image, note, progress);
  if (image.last_zxid < must_reach) {
    throw Failure(fmt::format("there is a gap: the logs in {} end at zxid {:#x}, but a snapshot shows {:#x}",
                              log_dir.string(), to_int(image.last_zxid), to_int(must_reach)));
  }
  if (expected.last_zxid && image.last_zxid < *expected.last_zxid) {
    throw Failure(
        fmt::format("the files end at zxid {:#x}, before --last-zxid {:#x}: a log is missing from {}, or this "
                    "member was behind",
                    to_int(image.last_zxid), to_int(*expected.last_zxid), log_dir.string()));
  }
  if (snapshots != snapshots_in(data_dir) || logs != logs_in(log_dir))
    throw Failure("ZooKeeper's files changed while they were read; stop ZooKeeper first");

  note(fmt::format("ZooKeeper's last zxid is {:#x}", to_int(image.last_zxid)));
  check_digest(image, expected.ignores_digest, note);
  if (!expected.last_zxid && may_lack_newest_log(snapshots, logs, image.last_zxid)) {
    note(
        "Warning: no log begins after the newest snapshot. Unless ZooKeeper wrote next to nothing since, its newest "
        "log is missing; --last-zxid settles it");
  }
  if (const std::size_t dropped = settle(image); dropped > 0)
    note(fmt::format("Dropped {} ephemeral nodes whose sessions are gone, as ZooKeeper does at a start", dropped));
  const std::int64_t epoch = std::max(epoch_of(image.last_zxid), accepted_epoch(data_dir)) + 1;
  if (epoch > std::numeric_limits<std::int32_t>::max()) throw Failure("ZooKeeper has used up its epochs");
  image.last_zxid = start_of_epoch(epoch);
  return std::move(image);
}

}  // namespace rookery::offline
