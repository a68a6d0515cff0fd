#pragma once

#include <memory>
#include <string_view>

namespace rocksdb {
class Env;
}

namespace rookery::store {

/// The suffix of a table file that RocksDB has not ingested yet.
inline constexpr std::string_view incoming_suffix = ".incoming";

/// Returns an Env that works like `base`, but writes tables with direct I/O if the file system allows it. A new table
/// is rarely read soon, and on a busy server, allocating page cache for a table costs more than building the table.
std::unique_ptr<rocksdb::Env> with_direct_tables(rocksdb::Env& base);

}  // namespace rookery::store
