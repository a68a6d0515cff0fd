#include "server/store/files.hpp"

#include <endian.h>
#include <fmt/core.h>
#include <rocksdb/env.h>
#include <rocksdb/file_checksum.h>

#include <cerrno>
#include <cstring>
#include <system_error>

namespace rookery::store {
namespace {

/// Returns the CRC-32C of `bytes` in its stored form, which is big-endian.
std::string stored_checksum(std::string_view bytes) {
  const auto generator = rocksdb::GetFileChecksumGenCrc32cFactory()->CreateFileChecksumGenerator({});
  generator->Update(bytes.data(), bytes.size());
  generator->Finalize();
  return generator->GetChecksum();
}

}  // namespace

Failure damaged(const Path& path, std::string_view detail) {
  return Failure(fmt::format("{} is damaged ({}); {}", path.string(), detail, restore_advice));
}

Failure to_failure(const rocksdb::Status& status, const Path& path) {
  std::string detail = status.ToString();
  // RocksDB reports a missing table under the last name that it tried, which has LevelDB's suffix ".ldb".
  if (const auto suffix = detail.rfind(".ldb:"); suffix != std::string::npos) detail.replace(suffix, 4, ".sst");
  // The text has to be searched, because RocksDB drops the NoSpace code when it wraps one error in another, and has no
  // code for an exceeded quota.
  const auto mentions = [&](int error) {
    return detail.find(std::generic_category().message(error)) != std::string::npos;
  };
  if (status.IsNoSpace() || mentions(ENOSPC) || mentions(EDQUOT)) {
    return Failure(
        fmt::format("the disk is full under {} ({}); free some space and start again: no acknowledged "
                    "write is lost",
                    path.string(), detail));
  }
  if (status.IsCorruption() || status.IsNotFound() || status.IsPathNotFound()) return damaged(path, detail);
  return Failure(fmt::format("cannot use {} ({}); check the disk and the folder's permissions, and start again",
                             path.string(), detail));
}

void require(const rocksdb::Status& status, const Path& path) {
  if (!status.ok()) throw to_failure(status, path);
}

std::uint32_t crc32c(std::string_view bytes) {
  std::uint32_t checksum = 0;
  std::memcpy(&checksum, stored_checksum(bytes).data(), sizeof checksum);
  return be32toh(checksum);
}

std::string encode_with_checksum(const google::protobuf::MessageLite& message) {
  const std::string bytes = message.SerializeAsString();
  return bytes + stored_checksum(bytes);
}

bool decode_with_checksum(std::string_view bytes, google::protobuf::MessageLite& message) {
  if (bytes.size() < sizeof(std::uint32_t)) return false;
  const std::string body(bytes.substr(0, bytes.size() - sizeof(std::uint32_t)));
  return bytes.ends_with(stored_checksum(body)) && message.ParsePartialFromString(body) && message.IsInitialized();
}

bool Files::exists(const Path& path) const {
  // Env::FileExists would not do, because it reports "permission denied" as "not found".
  std::error_code error;
  const bool found = std::filesystem::exists(path, error);
  if (error) throw to_failure(rocksdb::Status::IOError(error.message()), path);
  return found;
}

std::vector<std::string> Files::list(const Path& folder) const {
  std::vector<std::string> names;
  if (!exists(folder)) return names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
    names.push_back(entry->path().filename());
  if (error) throw to_failure(rocksdb::Status::IOError(error.message()), folder);
  return names;
}

std::uint64_t Files::bytes_in(const Path& folder) const {
  std::vector<rocksdb::Env::FileAttributes> files;
  require(env_->GetChildrenFileAttributes(folder, &files), folder);
  std::uint64_t total = 0;
  for (const auto& file : files) total += file.size_bytes;
  return total;
}

std::string Files::read(const Path& file) const {
  std::uint64_t size = 0;
  require(env_->GetFileSize(file, &size), file);
  std::unique_ptr<rocksdb::SequentialFile> reader;
  require(env_->NewSequentialFile(file, &reader, {}), file);
  std::string bytes(size, '\0');
  rocksdb::Slice got;
  require(reader->Read(bytes.size(), &got, bytes.data()), file);
  bytes.resize(got.size());
  return bytes;
}

void Files::write(const Path& file, std::string_view bytes) const {
  const Path temporary = file.string() + ".tmp";
  require(rocksdb::WriteStringToFile(env_, bytes, temporary, /*should_sync=*/true), temporary);
  rename(temporary, file);
}

void Files::rename(const Path& from, const Path& to) const {
  require(env_->RenameFile(from, to), to);
  sync_folder(to.parent_path());
}

void Files::make_folder(const Path& folder) const {
  if (exists(folder)) return;
  make_folder(folder.parent_path());
  require(env_->CreateDirIfMissing(folder), folder);
  sync_folder(folder.parent_path());
}

void Files::remove_if_present(const Path& file) const {
  if (exists(file)) require(env_->DeleteFile(file), file);
}

void Files::sync_folder(const Path& folder) const {
  std::unique_ptr<rocksdb::Directory> directory;
  require(env_->NewDirectory(folder, &directory), folder);
  require(directory->Fsync(), folder);
}

}  // namespace rookery::store
