#pragma once

// On an error, the classes here throw Failure with the file's name and the system's reason.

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

  /// Returns fewer bytes than asked for only at the end of the file.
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

/// A file that is written as a draft, and gets its name only once it is complete and synced. It never replaces an
/// existing file, and only its owner may read it.
class NewFile {
 public:
  explicit NewFile(Path path);
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile();

  /// The path at which the draft can be read before `commit`.
  const std::string& draft() const { return draft_; }

  void write(std::string_view bytes);
  /// Syncs the draft to the disk.
  void flush();
  /// Syncs the draft and gives it its name. Throws Failure if another file has taken that name meanwhile.
  void commit();

 private:
  Path path_;
  std::string draft_;
  std::unique_ptr<std::FILE, CloseFile> file_;
};

}  // namespace rookery::offline
