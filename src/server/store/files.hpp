#pragma once

// Operations on small files and on folders. Changes go through RocksDB's Env, so that tests can inject disk faults.

#include <google/protobuf/message_lite.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/check.hpp"

namespace rocksdb {
class Env;
class Status;
}  // namespace rocksdb

namespace rookery::store {

using Path = std::filesystem::path;

inline constexpr std::string_view restore_advice = "restore dataDir and dataLogDir together from a backup";

Failure damaged(const Path& path, std::string_view detail);

/// Turns an error from RocksDB into a Failure that names the cause and the remedy. `path` is the file or folder in use.
Failure to_failure(const rocksdb::Status& status, const Path& path);
/// Throws that Failure unless `status` is ok.
void require(const rocksdb::Status& status, const Path& path);

std::uint32_t crc32c(std::string_view bytes);

/// Returns the encoded `message`, followed by its CRC-32C.
std::string encode_with_checksum(const google::protobuf::MessageLite& message);
/// Parses the result of `encode_with_checksum`. Returns false if the checksum is wrong or the message is incomplete.
bool decode_with_checksum(std::string_view bytes, google::protobuf::MessageLite& message);

/// Every method throws Failure if the disk reports an error.
class Files {
 public:
  explicit Files(rocksdb::Env& env) : env_(&env) {}

  rocksdb::Env& env() const { return *env_; }

  bool exists(const Path& path) const;
  /// Returns the names in `folder`, or no names if the folder does not exist.
  std::vector<std::string> list(const Path& folder) const;
  std::uint64_t bytes_in(const Path& folder) const;
  std::string read(const Path& file) const;

  /// These three operations are atomic, and are durable when they return.
  void write(const Path& file, std::string_view bytes) const;
  void rename(const Path& from, const Path& to) const;
  void make_folder(const Path& folder) const;

  void remove_if_present(const Path& file) const;
  void sync_folder(const Path& folder) const;

 private:
  rocksdb::Env* env_;
};

}  // namespace rookery::store
