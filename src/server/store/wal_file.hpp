#pragma once

#include <memory>
#include <string_view>

namespace rocksdb {
class Env;
}

namespace rookery::store {

inline bool is_wal(std::string_view file_name) { return file_name.ends_with(".log"); }

/// `base`, but for WAL files that write zeros ahead of small appends. A sync that grows a file must also commit the
/// file system's journal, and takes half as long again as one that overwrites.
std::unique_ptr<rocksdb::Env> with_zeroed_wals(rocksdb::Env& base);

}  // namespace rookery::store
