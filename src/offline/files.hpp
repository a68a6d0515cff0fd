#pragma once

// Every call throws Failure, with the file's name and the system's reason.

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace rookery::offline {

using Path = std::filesystem::path;

struct CloseFile {
  void operator()(std::FILE* file) const;
};

class InputFile {
 public:
  explicit InputFile(Path path);

  /// Fewer bytes only at the end of the file.
  std::string read(std::uint64_t bytes);
  std::string read_rest() { return read(size_); }

  std::uint64_t offset() const { return offset_; }
  std::uint64_t size() const { return size_; }

 private:
  Path path_;
  std::unique_ptr<std::FILE, CloseFile> file_;
  std::uint64_t size_ = 0;
  std::uint64_t offset_ = 0;
};

/// A file, private to its owner, that gets its name only once it is whole and durable. It replaces none.
class NewFile {
 public:
  explicit NewFile(Path path);
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile();

  /// Where it is until then.
  const std::string& draft() const { return draft_; }

  void write(std::string_view bytes);
  /// Makes the draft durable.
  void flush();
  void commit();

 private:
  Path path_;
  std::string draft_;
  std::unique_ptr<std::FILE, CloseFile> file_;
};

}  // namespace rookery::offline
