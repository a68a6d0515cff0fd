#pragma once

// Every request as a value, which owns its arguments and names its `Reply`. Paths are relative to the chroot.
// All have constructors because g++ 12 destroys an aggregate temporary twice in a co_await expression.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "rookery/options.hpp"
#include "rookery/stream.hpp"
#include "rookery/watch.hpp"

namespace rookery {

struct Created {
  std::string path;  ///< With its sequence number, if it has one.
  Stat stat;
};

struct Node {
  std::string data;  ///< Null data reads as empty.
  Stat stat;
};

struct Children {
  std::vector<std::string> names;  ///< In no set order.
  Stat stat;                       ///< The parent's.
};

struct NodeAcl {
  Acl acl;
  Stat stat;
};

/// The result of one part of a multi. It has the fields that the part's kind gives.
struct PartResult {
  Error error = Error::ok;
  std::string path;                ///< Create.
  Stat stat;                       ///< Create, Set and Get.
  std::string data;                ///< Get.
  std::vector<std::string> names;  ///< GetChildren.
};

struct PageOptions {
  std::uint32_t limit = 0;  ///< At most this many children; 0 leaves it to the server.
  bool with_stat = false;
  bool with_data = false;
};

struct Page {
  struct Child {
    std::string name;
    bool readable = false;  ///< Whether the Stat or data that was asked for is there.
    Stat stat;
    std::string data;
  };

  std::vector<Child> children;  ///< Ordered by the bytes of their names.
  bool more = false;            ///< Ask again, after the last name.
};

namespace op {

struct Create {
  using Reply = Created;
  /// Without an ACL, anyone may do anything to the node. The time to live is for the two modes that have one.
  explicit Create(std::string node, std::string bytes = {}, CreateMode kind = CreateMode::persistent,
                  std::optional<Acl> access = {}, Millis time_to_live = {})
      : path(std::move(node)), data(std::move(bytes)), mode(kind), acl(std::move(access)), ttl(time_to_live) {}

  std::string path;
  std::string data;
  CreateMode mode;
  std::optional<Acl> acl;
  Millis ttl;
};

struct Remove {
  using Reply = Done;
  explicit Remove(std::string node, std::int32_t expected = any_version) : path(std::move(node)), version(expected) {}

  std::string path;
  std::int32_t version;
};

struct Set {
  using Reply = Stat;
  Set(std::string node, std::string bytes, std::int32_t expected = any_version)
      : path(std::move(node)), data(std::move(bytes)), version(expected) {}

  std::string path;
  std::string data;
  std::int32_t version;
};

/// Only as a part of a Multi, which it fails unless the node is there at that version.
struct Check {
  explicit Check(std::string node, std::int32_t expected = any_version) : path(std::move(node)), version(expected) {}

  std::string path;
  std::int32_t version;
};

/// A read that can set a one-shot watch in the same step. A read that fails sets none.
template <class Result>
struct Read {
  using Reply = Result;
  explicit Read(std::string node, WatchRef to_set = {}) : path(std::move(node)), watch(std::move(to_set)) {}

  std::string path;
  WatchRef watch;
};

using Get = Read<Node>;
using GetChildren = Read<Children>;
/// A missing node is no error: the reply is empty, and the watch waits for its creation.
using Exists = Read<std::optional<Stat>>;

/// A request that takes only a path.
template <class Result>
struct Ask {
  using Reply = Result;
  explicit Ask(std::string node = "/") : path(std::move(node)) {}

  std::string path;
};

using GetAcl = Ask<NodeAcl>;
/// Reads after it see every write that was acknowledged before it, to anyone.
using Sync = Ask<Done>;
using CountDescendants = Ask<std::int32_t>;
/// This session's ephemeral nodes whose paths start with the given text.
using GetEphemerals = Ask<std::vector<std::string>>;

struct SetAcl {
  using Reply = Stat;
  SetAcl(std::string node, Acl access, std::int32_t expected = any_version)
      : path(std::move(node)), acl(std::move(access)), aversion(expected) {}

  std::string path;
  Acl acl;
  std::int32_t aversion;
};

/// All parts take effect, or none. If one fails, its error is the outcome's, and the payload still has every part's.
struct Multi {
  using Reply = std::vector<PartResult>;
  using Part = std::variant<Create, Remove, Set, Check>;
  explicit Multi(std::vector<Part> all) : parts(std::move(all)) {}

  std::vector<Part> parts;
};

/// Reads that see one state. Each succeeds or fails alone. They cannot set watches.
struct MultiRead {
  using Reply = std::vector<PartResult>;
  using Part = std::variant<Get, GetChildren>;
  explicit MultiRead(std::vector<Part> all) : parts(std::move(all)) {}

  std::vector<Part> parts;
};

/// Sets a watch that stays until its handle is cancelled or the session ends. The node need not exist.
struct AddWatch {
  using Reply = Done;
  AddWatch(std::string node, WatchMode kind, WatchRef to_set)
      : path(std::move(node)), mode(kind), watch(std::move(to_set)) {}

  std::string path;
  WatchMode mode;
  WatchRef watch;
};

/// Whether the server has a watch of any kind on the path for this connection.
using IsWatched = Ask<bool>;

/// Adds an identity to this connection and, once accepted, to all later ones.
struct AddAuth {
  using Reply = Done;
  AddAuth(std::string scheme, std::string secret) : credentials{std::move(scheme), std::move(secret)} {}

  Credentials credentials;
};

struct WhoAmI {
  using Reply = std::vector<Identity>;
};

/// The ensemble's membership, whatever the chroot.
struct GetConfig {
  using Reply = Node;
};

/// Changes the membership, by `joining` and `leaving` or else by `members`: comma-separated, and empty if unused.
struct Reconfig {
  using Reply = Node;
  Reconfig(std::string join, std::string leave, std::string all = {}, std::int64_t expected = -1)
      : joining(std::move(join)), leaving(std::move(leave)), members(std::move(all)), config_id(expected) {}

  std::string joining;
  std::string leaving;
  std::string members;
  std::int64_t config_id;
};

// Rookery's extensions. ZooKeeper never sees them: they end with `unsupported`.

struct OpenStream {
  using Reply = Stream;
  explicit OpenStream(std::string root, StreamOptions how = {}) : path(std::move(root)), options(how) {}

  std::string path;
  StreamOptions options;
};

/// The children whose names come after `after`, in order.
struct ListPage {
  using Reply = Page;
  explicit ListPage(std::string parent, std::string last_name = {}, PageOptions how = {})
      : path(std::move(parent)), after(std::move(last_name)), options(how) {}

  std::string path;
  std::string after;
  PageOptions options;
};

/// Among the siblings of the caller's sequential node whose names contain `contains`, finds the one with the next
/// lower number, and sets a one-shot watch on it in the same step. The reply is its name; it is empty, with no watch,
/// if there is none. `no_node` says that the caller's own node is gone.
struct WatchPredecessor {
  using Reply = std::string;
  WatchPredecessor(std::string own_node, std::string marker, WatchRef to_set)
      : path(std::move(own_node)), contains(std::move(marker)), watch(std::move(to_set)) {}

  std::string path;
  std::string contains;
  WatchRef watch;
};

}  // namespace op

template <class Op>
concept Operation = requires { typename Op::Reply; };

}  // namespace rookery
