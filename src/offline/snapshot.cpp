#include "offline/snapshot.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "offline/compression.hpp"
#include "offline/digest.hpp"
#include "offline/epoch.hpp"
#include "offline/stored_node.hpp"
#include "rookery/path.hpp"

namespace rookery::offline {
namespace {

// A snapshot holds a header, the sessions, the ACLs, the nodes with each parent before its children, `end_mark` and a
// seal. Newer releases append up to two trailers, each with a seal of its own.

/// The magic number, the version 2 and the database id -1.
constexpr std::string_view header("ZKSN\0\0\0\2\xff\xff\xff\xff\xff\xff\xff\xff", 16);
constexpr std::string_view end_mark = "/";
/// This key stands for world:anyone with all permissions. The list of ACLs does not contain it.
constexpr std::int64_t open_acl_key = -1;

struct StoredSession {
  std::uint64_t id = 0;
  std::int32_t timeout_ms = 0;

  static void fields(auto& self, auto& visit) { visit(self.id, self.timeout_ms); }
};

struct StoredAcl {
  std::int64_t key = 0;
  wire::AclList list;

  static void fields(auto& self, auto& visit) { visit(self.key, self.list); }
};

/// In the file, each node comes after its path. The root's path is empty.
struct StoredNode {
  wire::Bytes data;
  std::int64_t acl_key = 0;
  StoredStat stat;

  static void fields(auto& self, auto& visit) { visit(self.data, self.acl_key, self.stat); }
};

/// ZooKeeper's name for the checksum that ends a section.
struct Seal {
  std::uint64_t sum = 0;  ///< The Adler-32 of the whole file up to here.
  std::string_view mark = end_mark;

  static void fields(auto& self, auto& visit) { visit(self.sum, self.mark); }
};

class Parser {
 public:
  explicit Parser(std::string_view bytes) : bytes_(bytes), reader_(bytes.substr(header.size())) {}

  ZooKeeperState parse(const Progress& progress) && {
    for (const StoredSession& session : read<wire::List<StoredSession>>())
      zookeeper_.session_timeouts[session.id] = session.timeout_ms;
    acls_[open_acl_key] = &zookeeper_.intern_acl({});
    for (const StoredAcl& acl : read<wire::List<StoredAcl>>()) acls_[acl.key] = &zookeeper_.intern_acl(acl.list);
    for (auto path = read<std::string_view>(); path != end_mark; path = read<std::string_view>()) {
      add(path, read<StoredNode>());
      progress("Reading the snapshot", offset(), bytes_.size());
    }
    check_seal();
    if (root_ == nullptr) throw Failure("it has no root node");
    zookeeper_.tree->finish_restore(last_node_id_);
    read_trailers();
    return std::move(zookeeper_);
  }

 private:
  std::size_t offset() const { return bytes_.size() - reader_.rest().size(); }

  template <class T>
  T read() {
    const std::size_t start = offset();
    T value = reader_.read<T>();
    if (!reader_.ok()) throw Failure(fmt::format("it is cut short or garbled from byte {} on", start));
    return value;
  }

  void require_of_node(bool holds, std::string_view fault) const {
    if (!holds) throw Failure(fmt::format("the node before byte {} {}", offset(), fault));
  }

  void add(std::string_view path, const StoredNode& stored) {
    if (path.empty()) {
      require_of_node(root_ == nullptr, "is listed twice");
      root_ = &restore(nullptr, "/", stored);
      return;
    }
    require_of_node(is_valid_path(path), "has no valid path");
    if (parent_of(path) != parent_path_) {
      parent_path_ = parent_of(path);
      parent_ = find_restored(parent_path_);
    }
    require_of_node(parent_ != nullptr, "has no parent");
    // Counting the children finds a duplicate without a second search among them.
    const std::size_t siblings = parent_->child_count();
    restore(parent_, path, stored);
    require_of_node(parent_->child_count() > siblings, "is listed twice");
  }

  state::Node& restore(state::Node* parent, std::string_view path, const StoredNode& stored) {
    state::Node::Owner owned = make_node(base_name(path), stored.stat);
    state::Node& node = *owned;
    node.id = ++last_node_id_;
    node.parent = parent;
    node.data.assign(stored.data);
    // ZooKeeper writes the ACLs before the nodes, so a node can have a newer ACL than any in the list. The transaction
    // that gave the node that ACL is then in the log.
    const auto acl = acls_.find(stored.acl_key);
    node.acl = acl != acls_.end() ? acl->second : &zookeeper_.unknown_acl();
    if (node.kind == state::NodeKind::ttl && (stored.stat.owner & ~ttl_bits) == legacy_ttl_owner)
      zookeeper_.legacy_ttl_nodes.insert(node.id);
    zookeeper_.tree->restore(std::move(owned), path);
    return node;
  }

  /// Finds a node by walking down from the root, because `Tree::find` works only once all nodes have been restored.
  state::Node* find_restored(std::string_view path) const {
    state::Node* node = root_;
    for (std::size_t start = 1; start < path.size() && node != nullptr;) {
      const std::size_t end = std::min(path.find('/', start), path.size());
      node = node->child(path.substr(start, end - start));
      start = end + 1;
    }
    return node;
  }

  void check_seal() {
    sum_ = adler_sum(bytes_.substr(summed_, offset() - summed_), sum_);
    summed_ = offset();
    const auto seal = read<Seal>();
    if (seal.sum != sum_ || seal.mark != end_mark) throw Failure("its checksum is wrong");
  }

  /// The trailers are a digest and then the last zxid, and either may be missing. Both start with a zxid, so only their
  /// lengths tell them apart.
  void read_trailers() {
    if (reader_.rest().size() > wire::encoded_size(Zxid{}, Seal{})) {
      zookeeper_.last_zxid = zookeeper_.digest_zxid = read<Zxid>();
      zookeeper_.digest = read_digest(reader_);
      // A server that has not applied any transaction writes a dummy digest with zxid 0.
      if (zookeeper_.digest_zxid == Zxid{}) zookeeper_.digest.reset();
      check_seal();
    }
    if (!reader_.rest().empty()) {
      // A new leader writes the start of its epoch here. No log can reach that zxid, since no transaction has it.
      const auto zxid = read<Zxid>();
      if (counter_of(zxid) != 0) zookeeper_.last_zxid = std::max(zookeeper_.last_zxid, zxid);
      check_seal();
    }
    if (!reader_.rest().empty()) throw Failure("it goes on after its end");
  }

  std::string_view bytes_;
  wire::Reader reader_;
  ZooKeeperState zookeeper_;
  absl::flat_hash_map<std::int64_t, state::SharedAcl*> acls_;  ///< By the snapshot's keys.
  state::Node* root_ = nullptr;
  std::uint64_t last_node_id_ = 0;
  // The parent of the last node. Siblings usually follow each other, so most nodes need no lookup.
  std::string_view parent_path_;
  state::Node* parent_ = nullptr;
  std::size_t summed_ = 0;  ///< How many bytes of the file `sum_` covers.
  std::uint32_t sum_ = adler_sum({});
};

}  // namespace

ZooKeeperState read_snapshot(std::string_view bytes, const Progress& progress) {
  if (bytes.size() < header.size() || !bytes.starts_with(header.substr(0, 8)))
    throw Failure("it does not start as a ZooKeeper snapshot does");
  return Parser(bytes).parse(progress);
}

void write_snapshot(const state::Machine& machine, const std::function<void(std::string_view)>& write,
                    const Progress& progress) {
  const state::Tree& tree = machine.tree();
  std::vector<StoredSession> sessions;
  for (const auto& [id, session] : machine.sessions())
    sessions.push_back({static_cast<std::uint64_t>(id), static_cast<std::int32_t>(session.timeout.count())});
  std::vector<StoredAcl> acls;
  absl::flat_hash_set<std::uint64_t> listed;
  walk(tree, [&](const state::Node& node, std::string_view /*path*/) {
    const bool is_new = listed.insert(node.acl->id).second;
    if (is_new) acls.push_back({static_cast<std::int64_t>(node.acl->id), node.acl->list()});
  });

  Buffer out;
  std::uint32_t sum = adler_sum({});
  const auto flush = [&] {
    sum = adler_sum(out.view(), sum);
    write(out.view());
    out.clear();
  };
  wire::write(out, wire::Raw{header}, sessions, acls);
  std::size_t written = 0;
  walk(tree, [&](const state::Node& node, std::string_view path) {
    wire::write(out, path, StoredNode{node.data.bytes(), static_cast<std::int64_t>(node.acl->id), stored_stat(node)});
    progress("Writing the snapshot", ++written, tree.node_count());
    if (out.size() >= limits::mib) flush();
  });
  wire::write(out, end_mark);
  flush();
  wire::write(out, Seal{sum});
  flush();
}

}  // namespace rookery::offline
