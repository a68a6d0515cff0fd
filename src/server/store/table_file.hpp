#pragma once

#include <memory>
#include <string_view>

namespace rocksdb {
class Env;
}

namespace rookery::store {

/// Ends the name of a table in the making.
inline constexpr std::string_view draft_suffix = ".incoming";

/// `base`, but it writes tables past the page cache where the file system can. Hardly any of a table is read again
/// soon, and taking pages for it costs a busy server more than making it.
std::unique_ptr<rocksdb::Env> with_direct_tables(rocksdb::Env& base);

}  // namespace rookery::store
