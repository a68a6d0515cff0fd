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
  std::filesystem::path log_dir;  ///< May be the same folder as `data_dir`.
  rocksdb::Env* env = nullptr;    ///< Tests put a faulty disk here.
};

/// Thrown instead of making an empty store in a folder that holds ZooKeeper's snapshots or logs.
class HoldsZooKeeper : public Failure {
 public:
  using Failure::Failure;
};

/// What a store is opened for: to serve from it, to fill a new one, or only to read it.
enum class Purpose : std::uint8_t { open, fill, read };

/// The absolute paths of a store's two halves.
std::filesystem::path state_folder(const Location& location);
std::filesystem::path log_folder(const Location& location);

/// Whether a store exists at `location`, even a damaged one. Changes no file.
bool has_store(const Location& location);

/// Throws Failure if the folders would be refused for that purpose. Opens no database, and changes nothing.
void check_location(const Location& location, Purpose purpose);

/// A member's durable data: the log, the checkpoint and the history.
///
/// All calls block. On an error they throw a Failure that names the file and the remedy, and from then on every write
/// fails. One thread may write the log while a second saves a checkpoint, a third reads log entries, and a fourth reads
/// blocks and reads or writes snapshots. Only a snapshot's `commit` needs the other threads to be idle.
class Store {
 public:
  /// Opens the store, or makes a new one if there is none. Throws Failure if the store is in use, is damaged, lacks one
  /// of its two folders or has a newer format, or if a new store would be made beside ZooKeeper's files.
  explicit Store(const Location& location);
  /// Makes a new store for an import or a restore, and calls `fill` to write its contents. ZooKeeper's files may be in
  /// the same folder, but another store may not. If `fill` does not return, the store stays unfinished, and only this
  /// constructor accepts its folders.
  Store(const Location& location, const std::function<void(Store&)>& fill);
  ~Store();

  /// Opens a store that exists, and changes none of its files. No server can start on it meanwhile.
  static std::unique_ptr<const Store> open_to_read(const Location& location);

  /// A random number other than 0, which is chosen when the store is made and never changes.
  std::uint64_t id() const;

  /// Visits the checkpoint's records by table, and within a table by rising id.
  void load_checkpoint(const std::function<void(Table, std::uint64_t id, std::string_view value)>& visit) const;

  /// Loads the log, without the payloads of the commands up to index `checkpointed`. If the operator has accepted a
  /// loss and the log now ends before that index, the log restarts with the index after it.
  StoredLog load_log(LogIndex checkpointed) const;

  /// No write may drop or replace the entry meanwhile.
  LogEntry read_entry(LogIndex index) const;
  /// No checkpoint may drop the block meanwhile.
  Buffer read_block(BlockNumber number) const;

  /// Makes all of `writes` durable with one sync.
  void write_log(std::span<const LogWrite> writes);

  void save(Checkpoint checkpoint);

  /// Use each snapshot reader or writer on one thread at a time, and destroy it before the store.
  std::unique_ptr<SnapshotReader> read_snapshot() const;
  std::unique_ptr<SnapshotWriter> write_snapshot();

  /// The size on disk of the state's database and of the log's database.
  std::uint64_t data_bytes() const;
  std::uint64_t log_bytes() const;

 private:
  Store(const Location& location, Purpose purpose);

  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace rookery::store
