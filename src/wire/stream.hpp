#pragma once

// What a stream sends. Batches are bulk, so they are in jute rather than protobuf: a server copies them straight
// from its history.

#include <cstdint>
#include <string_view>

#include "wire/records.hpp"

namespace rookery::wire {

/// Rookery answers get_data on this unlisted path with the names of its extensions, separated by spaces.
inline constexpr std::string_view extensions_path = "/zookeeper/rookery";
inline constexpr std::string_view extensions = "streams pages predecessor members inspect";

enum class BatchKind : std::int32_t {
  changes = 0,   ///< With it the reader has everything up to `position`. Without changes, a progress mark.
  partial = 1,   ///< Ends inside a transaction: hold it, and put it in front of the next batch.
  contents = 2,  ///< Additions, and changes to what was added so far. The position is not yet one to resume from.
  loaded = 3,    ///< The last of the contents: applied in order, they give exactly the nodes at `position`.
  signal = 4,    ///< Something changed up to `position`.
};

/// Follows a reply header with `xid::stream` and the server's last zxid, and is followed by changes up to the end of
/// the frame. If that header has an error, the stream has ended. The whole frame counts against the credit.
struct BatchHeader {
  std::uint64_t stream = 0;
  BatchKind kind = BatchKind::changes;
  Zxid position{};

  static void fields(auto& self, auto& visit) { visit(self.stream, self.kind, self.position); }
};

struct Change {
  Zxid zxid{};  ///< For a node of the contents, its mzxid.
  ChangeType type{};
  std::string_view path;
  Stat stat;   ///< After the change. A removal tells only the czxid.
  Bytes data;  ///< Null unless asked for, and in a removal.

  static void fields(auto& self, auto& visit) { visit(self.zxid, self.type, self.path, self.stat, self.data); }
};

}  // namespace rookery::wire
