#include "server/store/table_file.hpp"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

namespace rookery::store {
namespace {

class DirectFileSystem : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  const char* Name() const override { return "DirectFileSystem"; }

  rocksdb::IOStatus NewWritableFile(const std::string& name, const rocksdb::FileOptions& options,
                                    std::unique_ptr<rocksdb::FSWritableFile>* file,
                                    rocksdb::IODebugContext* debug) override {
    if (name.ends_with(".sst") || name.ends_with(incoming_suffix)) {
      rocksdb::FileOptions direct = options;
      direct.use_direct_writes = true;
      if (rocksdb::IOStatus opened = target()->NewWritableFile(name, direct, file, debug); opened.ok()) return opened;
    }
    return target()->NewWritableFile(name, options, file, debug);
  }
};

}  // namespace

std::unique_ptr<rocksdb::Env> with_direct_tables(rocksdb::Env& base) {
  return rocksdb::NewCompositeEnv(std::make_shared<DirectFileSystem>(base.GetFileSystem()));
}

}  // namespace rookery::store
