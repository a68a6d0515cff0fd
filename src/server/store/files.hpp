#pragma once

// Small files and folders, reached through RocksDB's Env so that a test's faulty disk sees them too.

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

/// Puts a bad `status` into an operator's words. `path` is the file or folder that was being worked on.
Failure explain(const rocksdb::Status& status, const Path& path);
void require(const rocksdb::Status& status, const Path& path);

std::uint32_t crc32c(std::string_view bytes);

/// `message` and its checksum. `unseal` is false unless both are intact.
std::string seal(const google::protobuf::MessageLite& message);
bool unseal(std::string_view bytes, google::protobuf::MessageLite& message);

/// Every call throws Failure if the disk does.
class Files {
 public:
  explicit Files(rocksdb::Env& env) : env_(&env) {}

  rocksdb::Env& env() const { return *env_; }

  bool exists(const Path& path) const;
  /// Empty if there is no such folder.
  std::vector<std::string> list(const Path& folder) const;
  std::uint64_t bytes_in(const Path& folder) const;
  std::string read(const Path& file) const;

  /// These three are durable on return, and atomic.
  void write(const Path& file, std::string_view bytes) const;
  void rename(const Path& from, const Path& to) const;
  void make_folder(const Path& folder) const;

  void remove_if_present(const Path& file) const;
  void sync_folder(const Path& folder) const;

 private:
  rocksdb::Env* env_;
};

}  // namespace rookery::store
