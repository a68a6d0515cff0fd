#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "member/state/node.hpp"
#include "wire/records.hpp"

namespace rookery::offline {

/// A Stat as ZooKeeper stores it.
struct StoredStat {
  Zxid czxid{};
  Zxid mzxid{};
  std::int64_t ctime = 0;
  std::int64_t mtime = 0;
  std::int32_t version = 0;
  std::int32_t created = 0;  ///< Children ever created.
  std::int32_t aversion = 0;
  std::int64_t owner = 0;  ///< 0, a session, or one of the two marks below.
  Zxid pzxid{};

  static void fields(auto& self, auto& visit) {
    visit(self.czxid, self.mzxid, self.ctime, self.mtime, self.version, self.created, self.aversion, self.owner,
          self.pzxid);
  }
};

inline constexpr std::int64_t container_owner = std::numeric_limits<std::int64_t>::min();
/// With the time to live in `ttl_bits`.
inline constexpr std::int64_t ttl_owner = -(std::int64_t{1} << 56);
inline constexpr std::int64_t ttl_bits = (std::int64_t{1} << 40) - 1;

state::NodeKind kind_of(std::int64_t owner);

constexpr std::int64_t epoch_of(Zxid zxid) { return to_int(zxid) >> 32; }
constexpr std::uint32_t counter_of(Zxid zxid) { return static_cast<std::uint32_t>(to_int(zxid)); }
/// No transaction has this zxid: an epoch's first is the next.
constexpr Zxid start_of_epoch(std::int64_t epoch) { return Zxid{epoch << 32}; }

/// ZooKeeper's data while it is read. Unlike the server's tree, it puts up with the states that a fuzzy snapshot
/// passes through, in which some nodes are ahead of the log.
class Image {
 public:
  /// A node's place in `nodes`, which is after its parent's. The root is 0.
  using Index = std::size_t;
  static constexpr Index none = std::numeric_limits<Index>::max();

  struct Node {
    Index parent = none;
    std::string name;
    state::Value data;
    std::uint64_t acl = 0;  ///< From `intern`; 0 if the snapshot does not list it.
    StoredStat stat;
    bool is_erased = false;  ///< Those below it are gone too, though not marked.
  };

  /// Holds the root alone.
  Image();

  Index find(std::string_view path) const;
  Index child(Index parent, std::string_view name) const;
  std::string path_of(Index index) const;

  /// Takes the place of a child of that name, and of all below that.
  Index put(Index parent, std::string_view name, wire::Bytes data, std::uint64_t acl, const StoredStat& stat);
  void erase(Index index);
  /// Each node that the session has ever owned, once.
  std::vector<Index> take_ephemerals(SessionId session) { return std::exchange(ephemerals_[session], {}); }

  /// Adds those of ZooKeeper's own nodes that are not there: a release before 3.5 has no /zookeeper/config.
  void plant();

  /// Counts from 1. An ACL without entries lets anyone do anything.
  std::uint64_t intern(wire::AclList acl);
  const absl::flat_hash_map<std::string, std::uint64_t>& acls() const { return acls_; }

  Node& operator[](Index index) { return nodes_[index]; }
  const Node& operator[](Index index) const { return nodes_[index]; }
  std::size_t size() const { return nodes_.size(); }

  absl::btree_map<std::uint64_t, std::int32_t> session_timeouts;
  Zxid last_zxid{};
  std::optional<std::uint64_t> digest;  ///< The last that the files give: of ZooKeeper's tree at `digest_zxid`.
  Zxid digest_zxid{};

 private:
  std::deque<Node> nodes_;
  absl::flat_hash_map<std::pair<Index, std::string_view>, Index> children_;  ///< The names are those in `nodes_`.
  absl::flat_hash_map<SessionId, std::vector<Index>> ephemerals_;
  absl::flat_hash_map<std::string, std::uint64_t> acls_;
};

}  // namespace rookery::offline
