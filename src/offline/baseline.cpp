#include "offline/baseline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/check.hpp"
#include "offline/baseline.pb.h"
#include "offline/data_folder.hpp"
#include "offline/epoch.hpp"
#include "offline/log.hpp"

namespace rookery::offline {
namespace {

/// ZooKeeper may have run without the dataLogDir that Rookery has, and then its logs are in dataDir.
std::vector<DataFile> logs_of(const DataFolders& folders) {
  std::vector<DataFile> logs = logs_in(folders.log_dir);
  return logs.empty() ? logs_in(folders.data_dir) : logs;
}

std::int64_t time_of(const DataFile& file) { return file.written.time_since_epoch().count(); }

/// Records how far the snapshots and logs in `folders` go.
void measure(const DataFolders& folders, pb::Extent& extent) {
  const std::vector<DataFile> snapshots = snapshots_in(folders.data_dir);
  const std::vector<DataFile> logs = logs_of(folders);
  Zxid logged{};
  for (const DataFile& log : std::views::reverse(logs)) {
    scan_log(InputFile(log.path).read_rest(),
             [&](const EntrySummary& entry) { logged = std::max(logged, entry.zxid); });
    if (logged == Zxid{}) continue;  // A crash can leave a log without any entry.
    extent.set_log_written(time_of(log));
    break;
  }
  extent.set_zxid(to_int(std::max(logged, snapshots.empty() ? Zxid{} : snapshots.back().zxid)));
}

/// Is given ZooKeeper's transactions in order, and works out whether those after a zxid may have changed any node.
class LaterTransactions {
 public:
  explicit LaterTransactions(Zxid after) : reached_(after) {}

  Zxid reached() const { return reached_; }
  bool may_change_nodes() const { return may_change_nodes_; }

  void add(const EntrySummary& entry) {
    using enum EntrySummary::Kind;
    if (entry.zxid <= reached_) return;
    if (entry.kind == opens_session) new_sessions_.insert(entry.session);
    // Closing an imported session deletes its ephemeral nodes, which may hand a lock to the next client.
    const bool ends_old_session = entry.kind == closes_session && !new_sessions_.contains(entry.session);
    // A gap in the zxids counts too, because the missing transactions could be writes.
    may_change_nodes_ |= entry.kind == writes || ends_old_session || !follows(entry.zxid, reached_);
    reached_ = entry.zxid;
  }

 private:
  Zxid reached_;
  std::set<SessionId> new_sessions_;
  bool may_change_nodes_ = false;
};

/// The first file which shows that ZooKeeper has changed a node since `extent` was measured.
std::optional<Path> find_change(const DataFolders& folders, const pb::Extent& extent) {
  const Zxid baseline{extent.zxid()};
  const std::vector<DataFile> logs = logs_of(folders);
  LaterTransactions later(baseline);
  for (auto log = logs.begin(); log != logs.end(); ++log) {
    const bool ends_earlier = log + 1 != logs.end() && log[1].zxid <= baseline;
    const bool is_untouched = log->zxid <= baseline && time_of(*log) == extent.log_written();
    if (ends_earlier || is_untouched) continue;
    scan_log(InputFile(log->path).read_rest(), [&](const EntrySummary& entry) { later.add(entry); });
    if (later.may_change_nodes()) return log->path;
  }
  // A member that caught up from its leader's snapshot has no log of the transactions in that snapshot.
  const std::vector<DataFile> snapshots = snapshots_in(folders.data_dir);
  if (!snapshots.empty() && snapshots.back().zxid > later.reached()) return snapshots.back().path;
  return std::nullopt;
}

void if_readable(const Warn& warn, const std::function<void()>& read) {
  try {
    read();
  } catch (const std::runtime_error& failure) {
    warn(fmt::format("cannot tell whether ZooKeeper has run again: {}", failure.what()));
  }
}

bool is_among(const Path& folder, const DataFolders& own) {
  std::error_code missing;
  return equivalent(folder, own.data_dir, missing) || equivalent(folder, own.log_dir, missing);
}

}  // namespace

std::string take_baseline(const DataFolders& own, const std::optional<DataFolders>& source, const Warn& warn) {
  const auto take = [&](const DataFolders& folders, pb::Extent& extent) {
    extent.set_zxid(0);
    if_readable(warn, [&] { measure(folders, extent); });
  };
  pb::Baseline baseline;
  take(own, *baseline.mutable_own());
  std::error_code missing;
  if (source && !(equivalent(source->data_dir, own.data_dir, missing) && is_among(source->log_dir, own))) {
    take(*source, *baseline.mutable_source());
    baseline.set_source_data_dir(absolute(source->data_dir));
    baseline.set_source_log_dir(absolute(source->log_dir));
  }
  return baseline.SerializeAsString();
}

std::optional<LaterChange> find_later_change(const Path& file, const DataFolders& own, const Warn& warn) {
  pb::Baseline baseline;
  if (!baseline.ParsePartialFromString(InputFile(file).read_rest()) || !baseline.IsInitialized())
    throw Failure(
        fmt::format("{} is damaged; unless ZooKeeper has run again since the import, delete it", file.string()));

  std::optional<LaterChange> found;
  const auto search = [&](const DataFolders& folders, const pb::Extent& extent) {
    if_readable(warn, [&] {
      if (const std::optional<Path> sign = find_change(folders, extent)) found = {*sign, folders};
    });
  };
  if (baseline.has_source()) search({baseline.source_data_dir(), baseline.source_log_dir()}, baseline.source());
  if (!found) search(own, baseline.own());
  return found;
}

}  // namespace rookery::offline
