#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "base/check.hpp"
#include "base/durable.hpp"

namespace rocksdb {
class Env;
}

namespace rookery::store {

struct Location {
  std::filesystem::path data_dir;
  std::filesystem::path log_dir;  ///< May be the same folder.
  rocksdb::Env* env = nullptr;    ///< Tests put a faulty disk here.
};

/// Why a new store is refused where ZooKeeper has its files.
class HoldsZooKeeper : public Failure {
 public:
  using Failure::Failure;
};

/// What a store is opened for: to serve from it, to fill a new one, or only to read it.
enum class Purpose : std::uint8_t { open, fill, read };

/// The absolute paths of a store's two halves.
std::filesystem::path state_folder(const Location& location);
std::filesystem::path log_folder(const Location& location);

/// Whether a store is there, if perhaps a damaged one. Changes nothing.
bool has_store(const Location& location);

/// Throws Failure if the folders would be refused for that purpose. Opens no database, and changes nothing.
void check_location(const Location& location, Purpose purpose);

/// A member's durable data: the log, the checkpoint and the history.
///
/// Calls block, and throw Failure with the file and the remedy; after one has failed, no write succeeds. One thread
/// may write the log while a second saves a checkpoint and a third reads.
class Store {
 public:
  /// Makes a new store where there is none. Refuses a folder that is in use, damaged, half there, in a newer format
  /// or ZooKeeper's.
  explicit Store(const Location& location);
  /// Makes a new store, beside ZooKeeper's files too, and refuses if there is one. Until `fill` has returned it counts
  /// as unfinished: only this constructor will take it.
  Store(const Location& location, const std::function<void(Store&)>& fill);
  ~Store();

  /// Opens a store that exists, and changes none of its files. No server can start on it meanwhile.
  static std::unique_ptr<const Store> open_to_read(const Location& location);

  /// Random, never 0, and the same for as long as the folder lasts.
  std::uint64_t id() const;

  /// Visits the checkpoint's records by table, and within a table by rising id.
  void load_checkpoint(const std::function<void(Table, std::uint64_t id, std::string_view value)>& visit) const;

  /// Leaves out the payloads of commands up to `checkpointed`. A log that an accepted loss has left short of that
  /// index goes on from there.
  StoredLog load_log(LogIndex checkpointed) const;

  LogEntry read_entry(LogIndex index) const;
  Buffer read_block(BlockNumber number) const;

  /// Makes all of `writes` durable with one sync.
  void write_log(std::span<const LogWrite> writes);

  void save(Checkpoint checkpoint);

  /// Both are for the thread that reads, and must be destroyed before the store.
  std::unique_ptr<SnapshotReader> read_snapshot() const;
  std::unique_ptr<SnapshotWriter> write_snapshot();

  /// Bytes on disk.
  std::uint64_t data_bytes() const;
  std::uint64_t log_bytes() const;

 private:
  Store(const Location& location, Purpose purpose);

  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace rookery::store
