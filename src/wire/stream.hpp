#pragma once

// The batches that a stream sends. They are encoded in jute and not in protobuf, so that a server can copy the changes
// straight from its history.

#include <cstdint>
#include <string_view>

#include "wire/records.hpp"

namespace rookery::wire {

enum class BatchKind : std::int32_t {
  /// The reader now has every change up to `position`. A batch that has no changes is a progress mark.
  changes = 0,
  /// The batch ends inside a transaction. The reader must hold its changes back until the rest has arrived.
  partial = 1,
  /// The batch has some of the existing nodes, and changes to those already sent. The stream cannot be resumed yet.
  contents = 2,
  /// The last batch of the contents. Applied in order, those batches give exactly the nodes at `position`.
  loaded = 3,
  /// Something has changed at or before `position`.
  signal = 4,
};

/// A batch is a reply header with `xid::stream` and the server's last zxid, then this record, and then changes up to
/// the end of the frame. If the reply header has an error, the stream has ended. The whole frame counts against the
/// stream's credit.
struct BatchHeader {
  std::uint64_t stream = 0;
  BatchKind kind = BatchKind::changes;
  Zxid position{};

  static void fields(auto& self, auto& visit) { visit(self.stream, self.kind, self.position); }
};

struct Change {
  Zxid zxid{};  ///< In the contents, this is the node's mzxid.
  ChangeType type{};
  std::string_view path;
  Stat stat;   ///< The node's Stat after the change. In a removal, only the czxid is set.
  Bytes data;  ///< Null in a removal, and if the reader did not ask for data.

  static void fields(auto& self, auto& visit) { visit(self.zxid, self.type, self.path, self.stat, self.data); }
};

}  // namespace rookery::wire
