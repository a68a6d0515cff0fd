#pragma once

#include <memory>
#include <string_view>

namespace rocksdb {
class Env;
}

namespace rookery::store {

inline bool is_wal(std::string_view file_name) { return file_name.ends_with(".log"); }

/// Returns an Env that works like `base`, but extends WAL files with zeros ahead of small appends. A sync that grows a
/// file must also commit the file system's journal, so it takes about 1.5 times as long as one that overwrites zeros.
std::unique_ptr<rocksdb::Env> with_zeroed_wals(rocksdb::Env& base);

}  // namespace rookery::store
