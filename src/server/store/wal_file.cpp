#include "server/store/wal_file.hpp"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <string>

namespace rookery::store {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

/// The WAL file is extended with zeros ahead of its appends (wal_file.hpp says why) only while the average sync covers
/// fewer bytes than this. Larger syncs gain little, and writing every byte twice would slow down a disk that is short
/// of bandwidth.
constexpr std::uint64_t small_sync_bytes = 64 << 10;
constexpr std::size_t zero_step_bytes = 512 << 10;

/// Closing the file leaves the unused zeros in place, because a reader has to accept them after a crash anyway.
class ZeroedWal : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  ZeroedWal(std::unique_ptr<FSWritableFile> appender, std::unique_ptr<rocksdb::FSRandomRWFile> zeroer)
      : FSWritableFileOwnerWrapper(std::move(appender)), zeroer_(std::move(zeroer)) {}

  IOStatus Sync(const IOOptions& options, IODebugContext* debug) override {
    const std::uint64_t size = GetFileSize(options, debug);
    const std::uint64_t added = size - synced_size_;
    synced_size_ = size;
    // A moving average keeps a single small write among large ones from starting the zeroing.
    average_sync_bytes_ = (7 * average_sync_bytes_ + added) / 8;
    if (added > 0 && size >= zeroed_size_ && average_sync_bytes_ < small_sync_bytes) {
      static const std::string zeros(zero_step_bytes, '\0');
      if (IOStatus status = zeroer_->Write(size, zeros, options, debug); !status.ok()) return status;
      zeroed_size_ = size + zeros.size();
    }
    return target()->Sync(options, debug);
  }

 private:
  std::unique_ptr<rocksdb::FSRandomRWFile> zeroer_;
  std::uint64_t synced_size_ = 0;
  std::uint64_t zeroed_size_ = 0;
  std::uint64_t average_sync_bytes_ = 2 * small_sync_bytes;
};

class ZeroingFileSystem : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  const char* Name() const override { return "ZeroingFileSystem"; }

  IOStatus NewWritableFile(const std::string& name, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file, IODebugContext* debug) override {
    IOStatus status = target()->NewWritableFile(name, options, file, debug);
    if (!status.ok() || !is_wal(name)) return status;
    std::unique_ptr<rocksdb::FSRandomRWFile> zeroer;
    status = target()->NewRandomRWFile(name, options, &zeroer, debug);
    if (status.ok()) *file = std::make_unique<ZeroedWal>(std::move(*file), std::move(zeroer));
    return status;
  }
};

}  // namespace

std::unique_ptr<rocksdb::Env> with_zeroed_wals(rocksdb::Env& base) {
  return rocksdb::NewCompositeEnv(std::make_shared<ZeroingFileSystem>(base.GetFileSystem()));
}

}  // namespace rookery::store
