#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

namespace rocksdb {
class Env;
}

namespace rookery::test {

/// A temporary folder that keeps track of what is synced, and fails on request. Any thread may call it.
class FaultyDisk {
 public:
  FaultyDisk();
  ~FaultyDisk();

  const std::filesystem::path& root() const;
  rocksdb::Env* env() const;

  /// Every change and sync fails, after this many more have succeeded.
  void cut_power_after(std::uint64_t operations);
  /// Writes fail with ENOSPC, after this many more bytes.
  void fill_up_after(std::uint64_t bytes);
  /// One sync fails, after this many more have succeeded.
  void fail_sync_after(std::uint64_t syncs);

  /// One of those faults has struck.
  bool has_failed() const;
  std::uint64_t bytes_written() const;

  /// Ends the faults and loses nothing, which is how the disk looks after a crash of the process alone.
  void repair();

  /// Ends the faults and leaves what a power cut would; nothing may have the disk open. With seed 0, all that was not
  /// synced is lost. With another, some survives: any sectors of an overwrite, the start of an append, the first of a
  /// folder's changes. Files that were not made through `env` are lost too.
  void reboot(std::uint64_t seed);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace rookery::test
