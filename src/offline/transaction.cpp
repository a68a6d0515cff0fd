#include "offline/transaction.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/check.hpp"
#include "member/state/applier.hpp"
#include "offline/digest.hpp"
#include "offline/stored_node.hpp"
#include "rookery/path.hpp"

namespace rookery::offline {
namespace {

namespace mutation = state::mutation;
using state::Node;
using wire::OpCode;

/// One part of a multi.
struct Part {
  OpCode type{};
  std::string_view body;

  static void fields(auto& self, auto& visit) { visit(self.type, self.body); }
};

/// Replays one transaction. Three rules make that safe over a fuzzy snapshot, which may be ahead of the transaction:
///
/// - If the node or its parent is missing, a later transaction deletes it anyway, so there is nothing to do.
/// - If the tree has nodes where the transaction allows none, they are from later transactions. They are removed, and
///   the rest of the log creates them again.
/// - Versions are set to the transaction's values and never incremented, and a parent's counters never go back.
class Replay {
 public:
  Replay(ZooKeeperState& zookeeper, const TransactionHeader& header, state::Changes& changes)
      : zookeeper_(zookeeper),
        tree_(*zookeeper.tree),
        header_(header),
        applier_(*zookeeper.tree, {header.zxid, header.unix_ms}, changes) {}

  void run(wire::Reader body) {
    if (header_.type == OpCode::error) {
      carry_digest_forward();
    } else if (header_.type == OpCode::multi) {
      run_multi(body.read<wire::List<Part>>());
    } else if (header_.type == transaction_type::create_session) {
      zookeeper_.session_timeouts[to_int(header_.session)] = body.read<std::int32_t>();
    } else if (header_.type == OpCode::close_session) {
      close_session(body);
    } else {
      run_part(header_.type, body);
    }
    require(body.ok());
    if (body.rest().size() != digest_bytes) return;
    zookeeper_.digest = read_digest(body);
    zookeeper_.digest_zxid = header_.zxid;
  }

 private:
  void require(bool is_well_formed) const {
    if (!is_well_formed) throw Failure(fmt::format("transaction {:#x} is malformed", to_int(header_.zxid)));
  }

  /// A failed transaction may have no digest of its own. It leaves the tree as it was, so the last digest still holds.
  void carry_digest_forward() {
    if (zookeeper_.digest_zxid == zookeeper_.last_zxid) zookeeper_.digest_zxid = header_.zxid;
  }

  void run_multi(wire::List<Part> parts) {
    // ZooKeeper logs a failed multi with all its parts, and none of them takes effect.
    for (const Part& part : parts) {
      if (part.type == OpCode::error) return carry_digest_forward();
    }
    for (const Part& part : parts) {
      wire::Reader body(part.body);
      run_part(part.type, body);
    }
  }

  void run_part(OpCode type, wire::Reader& body) {
    const auto path = body.read<std::string_view>();
    if (type == OpCode::check) return;
    require(is_valid_path(path));
    if (type == OpCode::create || type == OpCode::create2 || type == OpCode::create_container ||
        type == OpCode::create_ttl) {
      create(type, path, body);
    } else if (type == OpCode::remove || type == transaction_type::delete_container) {
      remove(path);
    } else if (type == OpCode::set_data || type == OpCode::reconfig) {
      set_data(path, body);
    } else if (type == OpCode::set_acl) {
      set_acl(path, body);
    } else {
      throw Failure(fmt::format("transaction {:#x} has the unknown type {}", to_int(header_.zxid),
                                static_cast<std::int32_t>(type)));
    }
  }

  void create(OpCode type, std::string_view path, wire::Reader& body) {
    const auto data = body.read<wire::Bytes>();
    const auto acl = body.read<wire::AclList>();
    std::int64_t owner = type == OpCode::create_container ? container_owner : 0;
    if (type == OpCode::create || type == OpCode::create2) {
      const bool is_ephemeral = body.read<bool>();
      if (is_ephemeral) owner = to_int(header_.session);
    }
    const auto parent_created = body.read<std::int32_t>();
    if (type == OpCode::create_ttl) owner = ttl_owner | (body.read<std::int64_t>() & ttl_bits);
    require(body.ok() && path != "/");

    Node* parent = tree_.find(parent_of(path));
    if (parent == nullptr) return;
    state::ChildCounters counters = counters_after_change(*parent);
    counters.created = widen_created(std::max(static_cast<std::int32_t>(counters.created), parent_created));
    if (Node* later = tree_.find(path)) remove_subtree(*later, path);
    applier_.apply(
        mutation::Create{parent, path, data, &zookeeper_.intern_acl(acl), kind_of(owner), owner_or_ttl_of(owner)});
    applier_.apply(mutation::SetChildCounters{parent, counters});
  }

  void remove(std::string_view path) {
    require(path != "/");
    Node* parent = tree_.find(parent_of(path));
    if (parent == nullptr) return;
    // The snapshot may have recorded the parent before the deletion, and looked for the node after it. So the parent's
    // pzxid advances even if the node is already gone.
    const state::ChildCounters counters = counters_after_change(*parent);
    if (Node* node = tree_.find(path)) remove_subtree(*node, path);
    applier_.apply(mutation::SetChildCounters{parent, counters});
  }

  void set_data(std::string_view path, wire::Reader& body) {
    const auto data = body.read<wire::Bytes>();
    const auto version = body.read<std::int32_t>();
    require(body.ok());
    if (Node* node = tree_.find(path)) applier_.apply(mutation::SetData{node, path, data, version});
  }

  void set_acl(std::string_view path, wire::Reader& body) {
    const auto acl = body.read<wire::AclList>();
    const auto aversion = body.read<std::int32_t>();
    require(body.ok());
    if (Node* node = tree_.find(path))
      applier_.apply(mutation::SetAcl{node, path, &zookeeper_.intern_acl(acl), aversion});
  }

  void close_session(wire::Reader& body) {
    zookeeper_.session_timeouts.erase(to_int(header_.session));
    while (!tree_.ephemerals_of(header_.session).empty()) {
      const Node& newest = *tree_.ephemerals_of(header_.session).rbegin()->second;
      if (newest.parent == nullptr) break;  // Only damaged data has an ephemeral root. `prepare_to_serve` refuses it.
      remove(applier_.keep(newest.path()));
    }
    // Since release 3.6 the transaction lists the session's ephemeral nodes. The list names those that the snapshot
    // already lacks, whose parents still need the new pzxid. A transaction without the list ends here, or has only a
    // digest. A list of one path with four bytes is as long as a digest, but a digest never decodes as such a list.
    const auto listed = wire::decode<wire::PathList>(body.rest());
    const bool is_only_digest = body.rest().size() == digest_bytes && (!listed || listed->size() != 1);
    if (body.rest().empty() || is_only_digest) return;
    for (const std::string_view path : body.read<wire::PathList>()) {
      if (is_valid_path(path)) remove(path);
    }
  }

  /// Removes `top`, which is at `path`, and everything below it, children first.
  void remove_subtree(Node& top, std::string_view path) {
    for (Node* node = &top; top.child_count() > 0;) {
      while (node->child_count() > 0) node = *node->family->children.rbegin();
      Node* parent = node->parent;
      applier_.apply(mutation::Remove{node});
      node = parent;
    }
    applier_.apply(mutation::Remove{&top, path});
  }

  /// The parent's present counters, with the pzxid that it must have once this transaction has changed its children.
  state::ChildCounters counters_after_change(const Node& parent) const {
    return {parent.child_counters().created, std::max(parent.pzxid(), header_.zxid)};
  }

  ZooKeeperState& zookeeper_;
  const state::Tree& tree_;
  TransactionHeader header_;
  state::Applier applier_;
};

}  // namespace

void apply_transaction(ZooKeeperState& zookeeper, const TransactionHeader& header, wire::Reader body,
                       state::Changes& changes) {
  // The last transaction's changes may point at ACLs that no node has any more, so they go before the ACLs are freed.
  changes.clear();
  zookeeper.tree->acls().sweep();
  Replay(zookeeper, header, changes).run(body);
  zookeeper.last_zxid = header.zxid;
}

}  // namespace rookery::offline
