#include "offline/snapshot.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "offline/compression.hpp"
#include "offline/digest.hpp"
#include "rookery/path.hpp"

namespace rookery::offline {
namespace {

/// The magic, the version and a database id of -1.
constexpr std::string_view header("ZKSN\0\0\0\2\xff\xff\xff\xff\xff\xff\xff\xff", 16);
constexpr std::string_view end_mark = "/";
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

/// Follows its path, which is empty for the root.
struct StoredNode {
  wire::Bytes data;
  std::int64_t acl_key = 0;
  StoredStat stat;

  static void fields(auto& self, auto& visit) { visit(self.data, self.acl_key, self.stat); }
};

struct Seal {
  std::uint64_t sum = 0;  ///< Of all that is before it.
  std::string_view mark = end_mark;

  static void fields(auto& self, auto& visit) { visit(self.sum, self.mark); }
};

class Parser {
 public:
  explicit Parser(std::string_view bytes) : bytes_(bytes), reader_(bytes.substr(header.size())) {}

  Image parse(const Progress& progress) && {
    for (const StoredSession& session : read<wire::List<StoredSession>>())
      image_.session_timeouts[session.id] = session.timeout_ms;
    acls_[open_acl_key] = image_.intern({});
    for (const StoredAcl& acl : read<wire::List<StoredAcl>>()) acls_[acl.key] = image_.intern(acl.list);
    for (std::string_view path; (path = read<std::string_view>()) != end_mark;) {
      add(path, read<StoredNode>());
      progress("Reading the snapshot", offset(), bytes_.size());
    }
    check_seal();
    read_trailers();
    return std::move(image_);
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

  void add(std::string_view path, const StoredNode& node) {
    // The ACLs are written first, so a node may have a later one. The log then sets it again.
    const std::uint64_t acl = acls_[node.acl_key];
    if (path.empty()) {
      image_[0] = {.data = state::Value(node.data), .acl = acl, .stat = node.stat};
      return;
    }
    if (!is_valid_path(path)) throw Failure(fmt::format("the node before byte {} has no valid path", offset()));
    if (parent_of(path) != parent_path_) parent_ = image_.find(parent_path_ = parent_of(path));
    if (parent_ == Image::none) throw Failure(fmt::format("the node before byte {} has no parent", offset()));
    image_.put(parent_, base_name(path), node.data, acl, node.stat);
  }

  void check_seal() {
    sum_ = adler_sum(bytes_.substr(summed_, offset() - summed_), sum_);
    summed_ = offset();
    const auto seal = read<Seal>();
    if (seal.sum != sum_ || seal.mark != end_mark) throw Failure("its checksum is wrong");
  }

  /// A digest and then a last zxid, either of which may be missing. Both start with a zxid.
  void read_trailers() {
    if (reader_.rest().size() > wire::encoded_size(Zxid{}, Seal{})) {
      image_.last_zxid = image_.digest_zxid = read<Zxid>();
      image_.digest = read_digest(reader_);
      if (image_.digest_zxid == Zxid{}) image_.digest.reset();  // A blank, from a server that has applied nothing.
      check_seal();
    }
    if (!reader_.rest().empty()) {
      // A new leader puts the start of its epoch here, which is in no log.
      if (const auto zxid = read<Zxid>(); counter_of(zxid) != 0) image_.last_zxid = std::max(image_.last_zxid, zxid);
      check_seal();
    }
    if (!reader_.rest().empty()) throw Failure("it goes on after its end");
  }

  std::string_view bytes_;
  wire::Reader reader_;
  Image image_;
  absl::flat_hash_map<std::int64_t, std::uint64_t> acls_;
  std::string_view parent_path_;  ///< Siblings come together.
  Image::Index parent_ = Image::none;
  std::size_t summed_ = 0;
  std::uint32_t sum_ = adler_sum({});
};

StoredStat stored_stat(const state::Node& node) {
  const std::int64_t owner = node.kind == state::NodeKind::container ? container_owner
                             : node.kind == state::NodeKind::ttl     ? ttl_owner | node.owner_or_ttl()
                                                                     : to_int(node.owner());
  const auto created = static_cast<std::int32_t>(node.family ? node.family->created : 0);
  return {node.czxid, node.mzxid, node.ctime, node.mtime, node.version, created, node.aversion, owner, node.pzxid()};
}

/// Visits each node before its children, with its path as a snapshot has it.
void walk(const state::Tree& tree, const std::function<void(const state::Node&, std::string_view)>& visit) {
  std::string path;
  for (std::vector<std::pair<const state::Node*, std::size_t>> due{{tree.find("/"), 0}}; !due.empty();) {
    const auto [node, parent_size] = due.back();
    due.pop_back();
    path.resize(parent_size);
    if (node->parent != nullptr) path.append("/").append(node->name());
    visit(*node, path);
    if (!node->family) continue;
    for (const state::Node* child : node->family->children) due.emplace_back(child, path.size());
  }
}

}  // namespace

Image read_snapshot(std::string_view bytes, const Progress& progress) {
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
    if (listed.insert(node.acl->id).second) acls.push_back({static_cast<std::int64_t>(node.acl->id), node.acl->list()});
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
