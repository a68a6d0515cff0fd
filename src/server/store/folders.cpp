#include "server/store/folders.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "server/store/store.pb.h"

namespace rookery::store {
namespace {

constexpr std::uint32_t format_version = 1;
constexpr std::string_view format_file = "FORMAT";
constexpr std::string_view provisional_format_file = "FORMAT.new";
constexpr std::string_view unfinished_file = "UNFINISHED";

Failure system_failure(std::string_view action, const Path& folder, int error) {
  return Failure(fmt::format("cannot {} {}: {}", action, folder.string(), std::generic_category().message(error)));
}

/// Matches names such as log.1a00000001 and snapshot.0.gz.
bool is_zookeeper_file(std::string_view name) {
  if (!name.starts_with("log.") && !name.starts_with("snapshot.")) return false;
  name.remove_prefix(name.find('.') + 1);
  const std::string_view zxid = name.substr(0, name.find('.'));
  return !zxid.empty() && zxid.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

Failure half_missing(const Path& present, const Path& missing, std::string_view setting) {
  return Failure(
      fmt::format("{} is half of a store whose other half, {}, is missing; set {} to the folder that holds "
                  "{}, or move that there",
                  present.string(), missing.string(), setting, missing.filename().string()));
}

/// If the folder does not exist yet, its nearest existing ancestor must be writable.
void require_writable(const Files& files, Path folder) {
  while (!files.exists(folder)) folder = folder.parent_path();
  if (::access((folder / "").c_str(), W_OK | X_OK) != 0) throw system_failure("write to", folder, errno);
}

std::uint64_t random_id() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>(1)(source);
}

}  // namespace

FolderLock::FolderLock(const Path& folder) : descriptor_(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (descriptor_ < 0) throw system_failure("open", folder, errno);
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return;
  const int error = errno;
  ::close(descriptor_);
  if (error != EWOULDBLOCK) throw system_failure("lock", folder, error);
  throw Failure(
      fmt::format("{} is in use by another server; stop that one, or give this one its own folder", folder.string()));
}

FolderLock::~FolderLock() { ::close(descriptor_); }

Path state_folder(const Location& location) { return absolute(location.data_dir / "rookery-state"); }

Path log_folder(const Location& location) {
  return absolute((location.log_dir.empty() ? location.data_dir : location.log_dir) / "rookery-log");
}

bool has_store(const Location& location) { return exists(state_folder(location) / format_file); }

Folders::Folders(const Files& files, const Location& location, Purpose purpose, Uninspected /*tag*/)
    : files_(files), purpose_(purpose), state_(state_folder(location)), log_(log_folder(location)) {}

void Folders::check(const Files& files, const Location& location, Purpose purpose) {
  Folders(files, location, purpose, Uninspected{}).inspect();
}

Folders::Folders(const Files& files, const Location& location, Purpose purpose)
    : Folders(files, location, purpose, Uninspected{}) {
  // The first inspection comes before anything is created, so that a refusal leaves nothing behind.
  if (inspect()) return;

  for (const Path& half : {state_, log_}) {
    files_.make_folder(half);
    if (::chmod(half.c_str(), S_IRWXU) != 0) throw system_failure("restrict access to", half, errno);
  }
  // The second inspection locks the new folders. Another process may have made a store in them in the meantime.
  if (inspect()) return;

  is_new_ = true;
  if (purpose == Purpose::fill) files_.write(state_ / unfinished_file, "");
  if (store_id_ == 0) store_id_ = random_id();
  proto::Format format;
  format.set_version(format_version);
  format.set_store_id(store_id_);
  files_.write(state_ / provisional_format_file, encode_with_checksum(format));
  files_.write(log_ / format_file, encode_with_checksum(format));
  for (const Path& half : {state_, log_}) files_.make_folder(database_in(half));
}

void Folders::finish() const {
  if (is_new_) files_.rename(state_ / provisional_format_file, state_ / format_file);
  if (purpose_ == Purpose::fill) files_.remove_if_present(state_ / unfinished_file);
}

bool Folders::inspect() {
  if (!state_lock_ && files_.exists(state_)) state_lock_.emplace(state_);
  if (!log_lock_ && files_.exists(log_)) log_lock_.emplace(log_);

  const auto finished_id = read_store_id(state_ / format_file);
  const auto state_id = finished_id ? finished_id : read_store_id(state_ / provisional_format_file);
  const auto log_id = read_store_id(log_ / format_file);

  if (!state_id && files_.exists(database_in(state_))) throw damaged(state_ / format_file, "it is missing");
  if (!log_id && files_.exists(database_in(log_))) throw damaged(log_ / format_file, "it is missing");
  if (finished_id && !log_id) throw half_missing(state_, log_, "dataLogDir");
  if (log_id && !state_id) throw half_missing(log_, state_, "dataDir");
  if (log_id && log_id != state_id) {
    throw Failure(fmt::format("{} and {} belong to different stores; set dataDir and dataLogDir to those of one server",
                              state_.string(), log_.string()));
  }
  if (finished_id && purpose_ == Purpose::fill) {
    throw Failure(fmt::format("there is a store already, and it is not overwritten; move {} and {} away first",
                              state_.string(), log_.string()));
  }
  if (!finished_id && purpose_ == Purpose::open) {
    if (files_.exists(state_ / unfinished_file))
      throw Failure(fmt::format("an import or restore into {} has not finished; run it again", state_.string()));
    refuse_zookeeper_files(state_.parent_path());
    refuse_zookeeper_files(log_.parent_path());
  }
  if (!finished_id && purpose_ == Purpose::read) {
    throw Failure(
        fmt::format("{} holds no finished store: rookery-state/FORMAT is missing", state_.parent_path().string()));
  }
  if (!finished_id) {
    for (const Path& half : {state_, log_}) require_writable(files_, half);
  }
  store_id_ = state_id.value_or(0);
  return finished_id.has_value();
}

std::optional<std::uint64_t> Folders::read_store_id(const Path& file) const {
  if (!files_.exists(file)) return std::nullopt;
  proto::Format format;
  if (!decode_with_checksum(files_.read(file), format)) throw damaged(file, "its checksum is wrong");
  if (format.version() > format_version) {
    throw Failure(fmt::format("{} is in format {}, newer than this release's format {}; run a newer release",
                              file.parent_path().string(), format.version(), format_version));
  }
  return format.store_id();
}

void Folders::refuse_zookeeper_files(const Path& folder) const {
  for (const Path& place : {folder, folder / "version-2"}) {
    for (const std::string& name : files_.list(place)) {
      if (!is_zookeeper_file(name)) continue;
      throw HoldsZooKeeper(fmt::format("{} holds ZooKeeper's data ({}), which Rookery will not start empty over",
                                       folder.string(), (place / name).string()));
    }
  }
}

}  // namespace rookery::store
