#include "server/store/database.hpp"

#include <endian.h>
#include <rocksdb/file_system.h>
#include <rocksdb/listener.h>
#include <rocksdb/table.h>

#include <cstdio>
#include <cstring>

#include "base/log.hpp"

namespace rookery::store {
namespace {

/// Sends RocksDB's warnings to our debug log instead of to its own LOG files. Errors that an operator must know about
/// are reported separately, as a Failure.
class DebugLogger : public rocksdb::Logger {
 public:
  DebugLogger() : Logger(rocksdb::WARN_LEVEL) {}

  using Logger::Logv;
  void LogHeader(const char* /*format*/, va_list /*arguments*/) override {}
  [[gnu::format(printf, 2, 0)]] void Logv(const char* format, va_list arguments) override {
    std::array<char, 1024> line{};
    if (std::vsnprintf(line.data(), line.size(), format, arguments) > 0) log::debug("RocksDB: {}", line.data());
  }
};

class FailureListener : public rocksdb::EventListener {
 public:
  FailureListener(Path folder, FirstFailure& first_failure)
      : folder_(std::move(folder)), first_failure_(first_failure) {}

  void OnBackgroundError(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status* status) override {
    first_failure_.record(to_failure(*status, folder_));
  }
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status /*status*/,
                            bool* recover) override {
    *recover = false;
  }

 private:
  Path folder_;
  FirstFailure& first_failure_;
};

class KeepingFileSystem : public rocksdb::FileSystemWrapper {
 public:
  KeepingFileSystem(const std::shared_ptr<FileSystem>& base, const FirstFailure& first_failure)
      : FileSystemWrapper(base), first_failure_(first_failure) {}

  const char* Name() const override { return "KeepingFileSystem"; }

  rocksdb::IOStatus DeleteFile(const std::string& name, const rocksdb::IOOptions& options,
                               rocksdb::IODebugContext* debug) override {
    return first_failure_.has_failed() ? rocksdb::IOStatus::IOError("kept after an earlier failure", name)
                                       : target()->DeleteFile(name, options, debug);
  }

 private:
  const FirstFailure& first_failure_;
};

}  // namespace

void FirstFailure::record(const Failure& failure) {
  const std::scoped_lock lock(mutex_);
  if (!message_) message_ = failure.what();
}

bool FirstFailure::has_failed() const {
  const std::scoped_lock lock(mutex_);
  return message_.has_value();
}

void FirstFailure::throw_if_failed() const {
  const std::scoped_lock lock(mutex_);
  if (message_) throw Failure(*message_);
}

std::unique_ptr<rocksdb::Env> keeping_files_after_failure(rocksdb::Env* base, const FirstFailure& first_failure) {
  const auto& disk = (base != nullptr ? base : rocksdb::Env::Default())->GetFileSystem();
  return rocksdb::NewCompositeEnv(std::make_shared<KeepingFileSystem>(disk, first_failure));
}

Key::Key(std::uint8_t kind, std::uint64_t number) {
  bytes_[0] = static_cast<char>(kind);
  const std::uint64_t big_endian = htobe64(number);
  std::memcpy(&bytes_[1], &big_endian, sizeof big_endian);
}

Key::Key(const rocksdb::Slice& stored) {
  ROOKERY_CHECK(stored.size() == bytes_.size());
  std::memcpy(bytes_.data(), stored.data(), bytes_.size());
}

std::uint64_t Key::number() const {
  std::uint64_t big_endian = 0;
  std::memcpy(&big_endian, &bytes_[1], sizeof big_endian);
  return be64toh(big_endian);
}

rocksdb::DBOptions database_options(rocksdb::Env& env, const Path& folder, FirstFailure& first_failure) {
  rocksdb::DBOptions options;
  options.env = &env;
  options.info_log = std::make_shared<DebugLogger>();
  options.listeners.push_back(std::make_shared<FailureListener>(folder, first_failure));
  options.max_bgerror_resume_count = 0;
  options.max_open_files = 32;
  // With several shards, each would round up its share of max_open_files, and the total would exceed it.
  options.table_cache_numshardbits = 0;
  options.max_file_opening_threads = 1;
  options.skip_stats_update_on_db_open = true;
  options.max_manifest_file_size = 4 << 20;
  options.allow_fallocate = false;
  // Tables are written back in steps of 512 KiB, so that a sync of the log never queues behind a whole table.
  options.bytes_per_sync = 512 << 10;
  options.strict_bytes_per_sync = true;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  return options;
}

rocksdb::ColumnFamilyOptions family_options(std::size_t block_bytes) {
  rocksdb::BlockBasedTableOptions table;
  table.format_version = 5;  // Newer releases of RocksDB default to a format that older ones cannot read.
  table.block_size = block_bytes;
  table.no_block_cache = true;
  table.checksum = rocksdb::kXXH3;  // Debian's RocksDB computes CRC-32C in software, which is slow.
  table.index_shortening = rocksdb::BlockBasedTableOptions::IndexShorteningMode::kNoShortening;

  rocksdb::ColumnFamilyOptions options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.compression = rocksdb::kNoCompression;
  options.ttl = 0;
  options.periodic_compaction_seconds = 0;
  return options;
}

void require_database(const Files& files, const Path& folder) {
  const Path current = folder / "CURRENT";
  if (!files.exists(current)) throw damaged(current, "it is missing");
}

}  // namespace rookery::store
