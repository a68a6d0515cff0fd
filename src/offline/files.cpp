#include "offline/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "base/check.hpp"

namespace rookery::offline {
namespace {

void require(bool has_worked, std::string_view action, const Path& path) {
  if (has_worked) return;
  const std::string reason = std::generic_category().message(errno);
  throw Failure(fmt::format("cannot {} {}: {}", action, path.string(), reason));
}

Path folder_of(const Path& file) { return absolute(file).parent_path(); }

void sync(std::FILE* file, const Path& path) {
  require(file != nullptr && std::fflush(file) == 0 && ::fsync(fileno(file)) == 0, "write", path);
}

}  // namespace

void CloseFile::operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }

InputFile::InputFile(Path path) : path_(std::move(path)) {
  if (exists(path_) && !is_regular_file(path_)) throw Failure(fmt::format("{} is not a file", path_.string()));
  file_.reset(std::fopen(path_.c_str(), "rbe"));
  require(file_ != nullptr, "read", path_);
  size_ = file_size(path_);
}

std::string InputFile::read(std::uint64_t bytes) {
  std::string text(std::min(bytes, size_ - offset_), '\0');
  text.resize(std::fread(text.data(), 1, text.size(), file_.get()));
  require(std::ferror(file_.get()) == 0, "read", path_);
  offset_ += text.size();
  return text;
}

NewFile::NewFile(Path path) : path_(std::move(path)) {
  if (exists(path_)) throw Failure(fmt::format("{} exists, and is not overwritten", path_.string()));
  // A draft without a name disappears when the process ends, even after a kill. Where the file system does not support
  // O_TMPFILE, or /proc is missing, the draft gets a hidden name instead.
  int descriptor = ::open(folder_of(path_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
  draft_ = fmt::format("/proc/self/fd/{}", descriptor);
  if (::access(draft_.c_str(), R_OK) != 0) {
    if (descriptor >= 0) ::close(descriptor);
    draft_ = folder_of(path_) / ".partial-XXXXXX";
    descriptor = ::mkostemp(draft_.data(), O_CLOEXEC);
  }
  require(descriptor >= 0, "write", path_);
  file_.reset(::fdopen(descriptor, "wb"));
  ROOKERY_CHECK(file_ != nullptr);
}

NewFile::~NewFile() { ::unlink(draft_.c_str()); }

void NewFile::write(std::string_view bytes) {
  require(bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file_.get()) == 1, "write", path_);
}

void NewFile::flush() { sync(file_.get(), path_); }

void NewFile::commit() {
  flush();
  // Unlike a rename, a hard link fails if another file has taken the name meanwhile.
  const bool is_linked = ::linkat(AT_FDCWD, draft_.c_str(), AT_FDCWD, path_.c_str(), AT_SYMLINK_FOLLOW) == 0;
  if (!is_linked) {
    // FAT and many network mounts have no hard links. There, an empty file claims the name first, which fails if the
    // name is taken. The draft is then renamed over that empty file.
    std::unique_ptr<std::FILE, CloseFile> claim(std::fopen(path_.c_str(), "wxe"));
    require(claim != nullptr, "write", path_);
    claim.reset();  // SMB cannot rename over a file that is open.
    const bool is_renamed = std::rename(draft_.c_str(), path_.c_str()) == 0;
    if (const int reason = errno; !is_renamed) {
      ::unlink(path_.c_str());
      errno = reason;
    }
    require(is_renamed, "write", path_);
  }
  ::unlink(draft_.c_str());
  const std::unique_ptr<std::FILE, CloseFile> folder(std::fopen(folder_of(path_).c_str(), "re"));
  sync(folder.get(), path_);
}

}  // namespace rookery::offline
