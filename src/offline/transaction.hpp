#pragma once

// ZooKeeper's transactions, as its leader decided them and as they stand in its logs.

#include <cstdint>

#include "member/state/change.hpp"
#include "offline/zookeeper_state.hpp"
#include "wire/records.hpp"

namespace rookery::offline {

/// In ZooKeeper, a transaction's type is the opcode of its request. No client may send these two types.
namespace transaction_type {
inline constexpr wire::OpCode create_session{-10};
inline constexpr wire::OpCode delete_container{20};
}  // namespace transaction_type

/// ZooKeeper's TxnHeader.
struct TransactionHeader {
  SessionId session{};
  std::int32_t xid = 0;
  Zxid zxid{};
  std::int64_t unix_ms = 0;
  wire::OpCode type{};

  static void fields(auto& self, auto& visit) { visit(self.session, self.xid, self.zxid, self.unix_ms, self.type); }
};

/// Turns one transaction into mutations, has the Applier make them, and advances `last_zxid`. `body` is everything
/// after the header, the digest included. Afterwards `changes` holds what this transaction did to the tree.
///
/// The tree may come from a fuzzy snapshot that already contains this transaction or later ones. Throws Failure if the
/// transaction is malformed. A multi may then be half applied.
void apply_transaction(ZooKeeperState& zookeeper, const TransactionHeader& header, wire::Reader body,
                       state::Changes& changes);

}  // namespace rookery::offline
