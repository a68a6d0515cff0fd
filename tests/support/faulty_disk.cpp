#include "support/faulty_disk.hpp"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <cstdlib>
#include <mutex>
#include <optional>

#include "base/check.hpp"
#include "support/disk_image.hpp"

namespace rookery::test {
namespace {

using rocksdb::FileOptions;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;
using Path = std::filesystem::path;

/// Changes go to the real files, for readers, and to an image, for `reboot`. Syncs go to the image alone.
struct Device {
  struct Faults {
    std::optional<std::uint64_t> operations_left;
    std::optional<std::uint64_t> bytes_left;
    std::optional<std::uint64_t> syncs_left;
    bool struck = false;
  };

  IOStatus strike(IOStatus status) {
    faults.struck = true;
    return status;
  }

  template <class Operation>
  IOStatus if_powered(const Operation& operation) {
    const std::scoped_lock lock(mutex);
    if (faults.operations_left == 0) return strike(IOStatus::IOError("the power is off"));
    if (faults.operations_left) --*faults.operations_left;
    return operation();
  }

  /// As on a real disk, a write that does not fit leaves the part that does.
  /// With `is_indivisible`, such a write leaves nothing.
  template <class RealWrite>
  IOStatus write(Inode& file, std::uint64_t offset, const Slice& bytes, const RealWrite& real_write,
                 bool is_indivisible = false) {
    return if_powered([&] {
      const std::size_t fitting = std::min(bytes.size(), faults.bytes_left.value_or(bytes.size()));
      if (faults.bytes_left) *faults.bytes_left -= fitting;
      const Slice part(bytes.data(), is_indivisible && fitting < bytes.size() ? 0 : fitting);
      bytes_written += part.size();
      file.write(offset, part.ToString());
      IOStatus status = real_write(part);
      return part.size() == bytes.size() ? status : strike(IOStatus::NoSpace("No space left on device"));
    });
  }

  IOStatus sync(Inode& inode) {
    return if_powered([&] {
      if (faults.syncs_left && (*faults.syncs_left)-- == 0) {
        faults.syncs_left.reset();
        return strike(IOStatus::IOError("While fdatasync", "Input/output error"));
      }
      inode.sync();
      return IOStatus::OK();
    });
  }

  /// A path that the image does not know gets an inode that nothing else refers to.
  Inode::Pointer find(const Path& path) const {
    const Path relative = path.lexically_normal().lexically_relative(root);
    if (relative == ".") return image;
    const Inode::Pointer found = image->find(relative);
    return found ? found : std::make_shared<Inode>(false);
  }

  void set_name(const Path& path, Inode::Pointer inode) const {
    find(path.parent_path())->change_names({{path.filename(), std::move(inode)}});
  }

  Path root;
  std::mutex mutex;
  Inode::Pointer image = std::make_shared<Inode>(true);
  Faults faults;
  std::uint64_t bytes_written = 0;
};

class AppendedFile : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  AppendedFile(std::unique_ptr<FSWritableFile> file, Device& device, const Path& path)
      : FSWritableFileOwnerWrapper(std::move(file)),
        device_(device),
        inode_(device.find(path)),
        size_(file_size(path)) {}

  IOStatus Append(const Slice& bytes, const IOOptions& options, IODebugContext* debug) override {
    return device_.write(*inode_, size_, bytes, [&](const Slice& part) {
      size_ += part.size();
      return target()->Append(part, options, debug);
    });
  }
  IOStatus Append(const Slice& bytes, const IOOptions& options, const rocksdb::DataVerificationInfo&,
                  IODebugContext* debug) override {
    return Append(bytes, options, debug);
  }
  IOStatus Sync(const IOOptions&, IODebugContext*) override { return device_.sync(*inode_); }
  IOStatus Fsync(const IOOptions&, IODebugContext*) override { return device_.sync(*inode_); }

 private:
  Device& device_;
  Inode::Pointer inode_;
  std::uint64_t size_;
};

class OverwrittenFile : public rocksdb::FSRandomRWFileOwnerWrapper {
 public:
  OverwrittenFile(std::unique_ptr<FSRandomRWFile> file, Device& device, const Path& path)
      : FSRandomRWFileOwnerWrapper(std::move(file)), device_(device), inode_(device.find(path)) {}

  IOStatus Write(std::uint64_t offset, const Slice& bytes, const IOOptions& options, IODebugContext* debug) override {
    // A file system finds room for a whole block or fails, so a full disk cannot tear an overwrite within one block.
    constexpr std::uint64_t block_bytes = 512;
    const bool is_in_one_block = offset % block_bytes + bytes.size() <= block_bytes;
    const auto real_write = [&](const Slice& part) { return target()->Write(offset, part, options, debug); };
    return device_.write(*inode_, offset, bytes, real_write, is_in_one_block);
  }
  IOStatus Sync(const IOOptions&, IODebugContext*) override { return device_.sync(*inode_); }
  IOStatus Fsync(const IOOptions&, IODebugContext*) override { return device_.sync(*inode_); }

 private:
  Device& device_;
  Inode::Pointer inode_;
};

class Folder : public rocksdb::FSDirectoryWrapper {
 public:
  Folder(std::unique_ptr<FSDirectory> folder, Device& device, const Path& path)
      : FSDirectoryWrapper(std::move(folder)), device_(device), inode_(device.find(path)) {}

  IOStatus Fsync(const IOOptions&, IODebugContext*) override { return device_.sync(*inode_); }
  IOStatus FsyncWithDirOptions(const IOOptions&, IODebugContext*, const rocksdb::DirFsyncOptions&) override {
    return device_.sync(*inode_);
  }

 private:
  Device& device_;
  Inode::Pointer inode_;
};

class FaultyFileSystem : public rocksdb::FileSystemWrapper {
 public:
  explicit FaultyFileSystem(Device& device) : FileSystemWrapper(FileSystem::Default()), device_(device) {}

  const char* Name() const override { return "FaultyFileSystem"; }

  IOStatus NewWritableFile(const std::string& path, const FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file, IODebugContext* debug) override {
    if (options.use_direct_writes) return IOStatus::InvalidArgument("this disk models only what is appended");
    return device_.if_powered([&] {
      const Inode::Pointer inode = device_.find(path);
      inode->empty_out();
      device_.set_name(path, inode);
      return wrap<AppendedFile>(target()->NewWritableFile(path, options, file, debug), *file, path);
    });
  }

  IOStatus ReopenWritableFile(const std::string& path, const FileOptions& options,
                              std::unique_ptr<rocksdb::FSWritableFile>* file, IODebugContext* debug) override {
    return device_.if_powered(
        [&] { return wrap<AppendedFile>(target()->ReopenWritableFile(path, options, file, debug), *file, path); });
  }

  IOStatus NewRandomRWFile(const std::string& path, const FileOptions& options,
                           std::unique_ptr<rocksdb::FSRandomRWFile>* file, IODebugContext* debug) override {
    return device_.if_powered(
        [&] { return wrap<OverwrittenFile>(target()->NewRandomRWFile(path, options, file, debug), *file, path); });
  }

  IOStatus NewDirectory(const std::string& path, const IOOptions& options,
                        std::unique_ptr<rocksdb::FSDirectory>* folder, IODebugContext* debug) override {
    return device_.if_powered(
        [&] { return wrap<Folder>(target()->NewDirectory(path, options, folder, debug), *folder, path); });
  }

  IOStatus CreateDirIfMissing(const std::string& path, const IOOptions& options, IODebugContext* debug) override {
    return device_.if_powered([&] {
      if (!exists(Path(path))) device_.set_name(path, std::make_shared<Inode>(true));
      return target()->CreateDirIfMissing(path, options, debug);
    });
  }

  IOStatus DeleteFile(const std::string& path, const IOOptions& options, IODebugContext* debug) override {
    return device_.if_powered([&] {
      device_.set_name(path, nullptr);
      return target()->DeleteFile(path, options, debug);
    });
  }

  IOStatus LinkFile(const std::string& from, const std::string& to, const IOOptions& options,
                    IODebugContext* debug) override {
    return device_.if_powered([&] {
      IOStatus status = target()->LinkFile(from, to, options, debug);
      if (status.ok()) device_.set_name(to, device_.find(from));
      return status;
    });
  }

  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    const Path folder = Path(to).parent_path();
    ROOKERY_CHECK(folder == Path(from).parent_path());
    return device_.if_powered([&] {
      IOStatus status = target()->RenameFile(from, to, options, debug);
      if (status.ok())
        device_.find(folder)->change_names(
            {{Path(from).filename(), nullptr}, {Path(to).filename(), device_.find(from)}});
      return status;
    });
  }

 private:
  template <class Wrapper, class File>
  IOStatus wrap(IOStatus opened, std::unique_ptr<File>& file, const Path& path) {
    if (opened.ok()) file = std::make_unique<Wrapper>(std::move(file), device_, path);
    return opened;
  }

  Device& device_;
};

}  // namespace

struct FaultyDisk::Parts : Device {
  std::unique_ptr<rocksdb::Env> env = rocksdb::NewCompositeEnv(std::make_shared<FaultyFileSystem>(*this));
};

FaultyDisk::FaultyDisk() : parts_(std::make_unique<Parts>()) {
  std::string name = std::filesystem::temp_directory_path() / "rookery-disk-XXXXXX";
  ROOKERY_CHECK(::mkdtemp(name.data()) != nullptr);
  parts_->root = name;
}

FaultyDisk::~FaultyDisk() {
  std::error_code ignored;
  remove_all(root(), ignored);
}

const Path& FaultyDisk::root() const { return parts_->root; }

rocksdb::Env* FaultyDisk::env() const { return parts_->env.get(); }

void FaultyDisk::cut_power_after(std::uint64_t operations) {
  const std::scoped_lock lock(parts_->mutex);
  parts_->faults.operations_left = operations;
}

void FaultyDisk::fill_up_after(std::uint64_t bytes) {
  const std::scoped_lock lock(parts_->mutex);
  parts_->faults.bytes_left = bytes;
}

void FaultyDisk::fail_sync_after(std::uint64_t syncs) {
  const std::scoped_lock lock(parts_->mutex);
  parts_->faults.syncs_left = syncs;
}

bool FaultyDisk::has_failed() const {
  const std::scoped_lock lock(parts_->mutex);
  return parts_->faults.struck;
}

std::uint64_t FaultyDisk::bytes_written() const {
  const std::scoped_lock lock(parts_->mutex);
  return parts_->bytes_written;
}

void FaultyDisk::repair() {
  const std::scoped_lock lock(parts_->mutex);
  parts_->faults = {};
}

void FaultyDisk::reboot(std::uint64_t seed) {
  const std::scoped_lock lock(parts_->mutex);
  parts_->faults = {};
  std::mt19937_64 luck(seed);
  parts_->image->lose_power(seed == 0 ? nullptr : &luck);
  for (const auto& entry : std::filesystem::directory_iterator(root())) remove_all(entry.path());
  parts_->image->copy_to(root());
}

}  // namespace rookery::test
