#pragma once

// The requests, for `Client::call` and `Client::submit`. Each is a value that owns its arguments and names its `Reply`
// type. Paths are relative to the chroot. Requests with arguments have constructors, because g++ 12 destroys an
// aggregate temporary twice in a co_await expression.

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
  std::vector<std::string> names;  ///< In no particular order.
  Stat stat;                       ///< The Stat of the parent.
};

struct NodeAcl {
  Acl acl;
  Stat stat;
};

/// The result of one part of a multi. The comment on each field names the operations that fill it.
struct PartResult {
  Error error = Error::ok;
  std::string path;                ///< Create.
  Stat stat;                       ///< Create, Set and Get.
  std::string data;                ///< Get.
  std::vector<std::string> names;  ///< GetChildren.
};

struct PageOptions {
  std::uint32_t limit = 0;  ///< The most children to return. 0 lets the server choose.
  bool with_stat = false;
  bool with_data = false;
};

struct Page {
  struct Child {
    std::string name;
    bool readable = false;  ///< Whether the requested Stat and data are filled in.
    Stat stat;
    std::string data;
  };

  std::vector<Child> children;  ///< Ordered by the bytes of their names.
  bool more = false;            ///< There are more children. To get them, pass the last name as `after`.
};

namespace op {

struct Create {
  using Reply = Created;
  /// Without an ACL, anyone may do anything to the node. `time_to_live` must be positive for the two TTL modes, and
  /// zero for the others.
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

/// A part of a Multi. It makes the multi fail unless the node exists and has the expected version.
struct Check {
  explicit Check(std::string node, std::int32_t expected = any_version) : path(std::move(node)), version(expected) {}

  std::string path;
  std::int32_t version;
};

/// A part of a Multi. It makes the multi fail with `bad_version` unless the node has the expected czxid, or with
/// `no_node` if the node is missing. Unlike Check, it notices a node that was deleted and created again.
///
/// This is an extension of Rookery's. Without `Features::czxid`, a multi that has this part fails with `unsupported`.
struct CheckCzxid {
  CheckCzxid(std::string node, Zxid expected) : path(std::move(node)), czxid(expected) {}

  std::string path;
  Zxid czxid;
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
/// Succeeds for a missing node too. The reply is then empty, and the watch fires when the node is created.
using Exists = Read<std::optional<Stat>>;

/// A request that takes only a path.
template <class Result>
struct Ask {
  using Reply = Result;
  explicit Ask(std::string node = "/") : path(std::move(node)) {}

  std::string path;
};

using GetAcl = Ask<NodeAcl>;
/// Reads that follow a Sync see every write that was acknowledged to any client before the Sync.
using Sync = Ask<Done>;
using CountDescendants = Ask<std::int32_t>;
/// Lists this session's ephemeral nodes whose paths start with the given text.
using GetEphemerals = Ask<std::vector<std::string>>;

struct SetAcl {
  using Reply = Stat;
  SetAcl(std::string node, Acl access, std::int32_t expected = any_version)
      : path(std::move(node)), acl(std::move(access)), aversion(expected) {}

  std::string path;
  Acl acl;
  std::int32_t aversion;
};

/// A transaction: either all parts take effect, or none does. If a part fails, the outcome has that part's error, and
/// the payload still has a result for every part.
struct Multi {
  using Reply = std::vector<PartResult>;
  using Part = std::variant<Create, Remove, Set, Check, CheckCzxid>;
  explicit Multi(std::vector<Part> all) : parts(std::move(all)) {}

  std::vector<Part> parts;
};

/// Reads that all see the same state of the tree. Each part succeeds or fails on its own. The parts cannot set watches.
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

/// Adds an identity to the current connection. If the server accepts it, the client adds it to every later connection
/// too.
struct AddAuth {
  using Reply = Done;
  AddAuth(std::string scheme, std::string secret) : credentials{std::move(scheme), std::move(secret)} {}

  Credentials credentials;
};

struct WhoAmI {
  using Reply = std::vector<Identity>;
};

/// Reads the ensemble's membership from /zookeeper/config, whatever the chroot is.
struct GetConfig {
  using Reply = Node;
};

/// Changes the membership. Give either `joining` and `leaving`, or the whole new list in `members`. Each is a
/// comma-separated list, and is empty if unused.
struct Reconfig {
  using Reply = Node;
  Reconfig(std::string join, std::string leave, std::string all = {}, std::int64_t expected = -1)
      : joining(std::move(join)), leaving(std::move(leave)), members(std::move(all)), config_id(expected) {}

  std::string joining;
  std::string leaving;
  std::string members;
  std::int64_t config_id;
};

// The following are Rookery's extensions. On ZooKeeper they fail with `unsupported` without being sent.

struct OpenStream {
  using Reply = Stream;
  explicit OpenStream(std::string root, StreamOptions how = {}) : path(std::move(root)), options(how) {}

  std::string path;
  StreamOptions options;
};

/// Lists one page of the children whose names sort after `after`.
struct ListPage {
  using Reply = Page;
  explicit ListPage(std::string parent, std::string last_name = {}, PageOptions how = {})
      : path(std::move(parent)), after(std::move(last_name)), options(how) {}

  std::string path;
  std::string after;
  PageOptions options;
};

/// Finds the predecessor of the caller's sequential node, and sets a one-shot watch on it in the same step. The
/// predecessor is the sibling with the next lower number whose name contains `contains`. The reply is its name. If
/// there is no predecessor, the reply is empty and no watch is set. Fails with `no_node` if the caller's own node is
/// gone.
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
