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

/// Takes the place of RocksDB's LOG files. What an operator must know arrives as a Failure.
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
  FailureListener(Path folder, Health& health) : folder_(std::move(folder)), health_(health) {}

  void OnBackgroundError(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status* status) override {
    health_.fail(explain(*status, folder_));
  }
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status /*status*/,
                            bool* recover) override {
    *recover = false;
  }

 private:
  Path folder_;
  Health& health_;
};

class KeepingFileSystem : public rocksdb::FileSystemWrapper {
 public:
  KeepingFileSystem(const std::shared_ptr<FileSystem>& base, const Health& health)
      : FileSystemWrapper(base), health_(health) {}

  const char* Name() const override { return "KeepingFileSystem"; }

  rocksdb::IOStatus DeleteFile(const std::string& name, const rocksdb::IOOptions& options,
                               rocksdb::IODebugContext* debug) override {
    return health_.has_failed() ? rocksdb::IOStatus::IOError("kept after an earlier failure", name)
                                : target()->DeleteFile(name, options, debug);
  }

 private:
  const Health& health_;
};

}  // namespace

void Health::fail(const Failure& failure) {
  const std::scoped_lock lock(mutex_);
  if (!message_) message_ = failure.what();
}

bool Health::has_failed() const {
  const std::scoped_lock lock(mutex_);
  return message_.has_value();
}

void Health::check() const {
  const std::scoped_lock lock(mutex_);
  if (message_) throw Failure(*message_);
}

std::unique_ptr<rocksdb::Env> keeping_files_after_failure(rocksdb::Env* base, const Health& health) {
  const auto& disk = (base != nullptr ? base : rocksdb::Env::Default())->GetFileSystem();
  return rocksdb::NewCompositeEnv(std::make_shared<KeepingFileSystem>(disk, health));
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

rocksdb::DBOptions database_options(rocksdb::Env& env, const Path& folder, Health& health) {
  rocksdb::DBOptions options;
  options.env = &env;
  options.info_log = std::make_shared<DebugLogger>();
  options.listeners.push_back(std::make_shared<FailureListener>(folder, health));
  options.max_bgerror_resume_count = 0;
  options.max_open_files = 32;
  options.table_cache_numshardbits = 0;  // Each shard would round its share of the open files up.
  options.max_file_opening_threads = 1;
  options.skip_stats_update_on_db_open = true;
  options.max_manifest_file_size = 4 << 20;
  options.allow_fallocate = false;
  // Tables go to the disk in small steps, or a sync of the log would queue behind a whole one.
  options.bytes_per_sync = 512 << 10;
  options.strict_bytes_per_sync = true;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  return options;
}

rocksdb::ColumnFamilyOptions family_options(std::size_t block_bytes) {
  rocksdb::BlockBasedTableOptions table;
  table.format_version = 5;  // Newer releases of RocksDB default to one that older ones cannot read.
  table.block_size = block_bytes;
  table.no_block_cache = true;
  table.checksum = rocksdb::kXXH3;  // Debian's RocksDB computes CRC-32C without the processor's help.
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
