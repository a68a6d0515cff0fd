#pragma once

// The records of the ZooKeeper 3.9 client protocol. A body of one field, such as a path or a Stat, needs no record.

#include <cstdint>
#include <string_view>

#include "rookery/error.hpp"
#include "rookery/types.hpp"
#include "wire/jute.hpp"

namespace rookery::wire {

enum class OpCode : std::int32_t {
#define ROOKERY_OPERATION(kind, name, opcode, ...) name = (opcode),
#include "wire/operations.def"
  error = -1,  ///< Not a request: this is the type of a multi's result that carries an error code.
};

/// The xids that mark a message as something other than an ordinary request or its reply.
namespace xid {
inline constexpr std::int32_t event = -1;
inline constexpr std::int32_t ping = -2;
inline constexpr std::int32_t auth = -4;
inline constexpr std::int32_t set_watches = -8;
inline constexpr std::int32_t stream = -0x5200;
}  // namespace xid

inline constexpr std::size_t password_bytes = 16;

/// The record may be followed by a bool, which says whether the client accepts a read-only server.
struct ConnectRequest {
  std::int32_t protocol = 0;
  Zxid last_zxid_seen{};
  std::int32_t timeout_ms = 0;
  SessionId session{};
  std::string_view password;

  static void fields(auto& self, auto& visit) {
    visit(self.protocol, self.last_zxid_seen, self.timeout_ms, self.session, self.password);
  }
};

/// If the request ended with a bool, so does the reply, and the bool says whether the server is read-only. A timeout of
/// 0 means that the session has expired.
struct ConnectReply {
  std::int32_t protocol = 0;
  std::int32_t timeout_ms = 0;
  SessionId session{};
  std::string_view password;

  static void fields(auto& self, auto& visit) { visit(self.protocol, self.timeout_ms, self.session, self.password); }
};

struct RequestHeader {
  std::int32_t xid = 0;
  OpCode op{};

  static void fields(auto& self, auto& visit) { visit(self.xid, self.op); }
};

/// A body follows only if there is no error.
struct ReplyHeader {
  std::int32_t xid = 0;
  Zxid zxid{};
  Error error = Error::ok;

  static void fields(auto& self, auto& visit) { visit(self.xid, self.zxid, self.error); }
};

struct AclEntryView {
  std::int32_t permissions = 0;
  std::string_view scheme;
  std::string_view id;

  static void fields(auto& self, auto& visit) { visit(self.permissions, self.scheme, self.id); }
};

using AclList = List<AclEntryView>;
using PathList = List<std::string_view>;

/// For create, create2 and create_container.
struct CreateRequest {
  std::string_view path;
  Bytes data;
  AclList acl;
  CreateMode mode = CreateMode::persistent;

  static void fields(auto& self, auto& visit) { visit(self.path, self.data, self.acl, self.mode); }
};

struct CreateTtlRequest {
  CreateRequest create;
  std::int64_t ttl_ms = 0;

  static void fields(auto& self, auto& visit) { visit(self.create, self.ttl_ms); }
};

/// For remove and check.
struct VersionRequest {
  std::string_view path;
  std::int32_t version = any_version;

  static void fields(auto& self, auto& visit) { visit(self.path, self.version); }
};

/// For exists, get_data, get_children and get_children2.
struct ReadRequest {
  std::string_view path;
  bool watch = false;

  static void fields(auto& self, auto& visit) { visit(self.path, self.watch); }
};

/// For check_czxid.
struct CzxidRequest {
  std::string_view path;
  Zxid czxid{};

  static void fields(auto& self, auto& visit) { visit(self.path, self.czxid); }
};

struct SetDataRequest {
  std::string_view path;
  Bytes data;
  std::int32_t version = any_version;

  static void fields(auto& self, auto& visit) { visit(self.path, self.data, self.version); }
};

struct SetAclRequest {
  std::string_view path;
  AclList acl;
  std::int32_t version = any_version;

  static void fields(auto& self, auto& visit) { visit(self.path, self.acl, self.version); }
};

struct ReconfigRequest {
  Bytes joining;
  Bytes leaving;
  Bytes new_members;
  std::int64_t config_id = -1;

  static void fields(auto& self, auto& visit) { visit(self.joining, self.leaving, self.new_members, self.config_id); }
};

struct AuthRequest {
  std::int32_t unused = 0;
  std::string_view scheme;
  Bytes credentials;

  static void fields(auto& self, auto& visit) { visit(self.unused, self.scheme, self.credentials); }
};

enum class WatchKind : std::int32_t { children = 1, data = 2, any = 3, persistent = 4, recursive = 5 };

/// For check_watches and remove_watches.
struct WatchesRequest {
  std::string_view path;
  WatchKind kind = WatchKind::any;

  static void fields(auto& self, auto& visit) { visit(self.path, self.kind); }
};

enum class AddWatchMode : std::int32_t { persistent = 0, recursive = 1 };

/// The body of the reply is an int 0.
struct AddWatchRequest {
  std::string_view path;
  AddWatchMode mode = AddWatchMode::persistent;

  static void fields(auto& self, auto& visit) { visit(self.path, self.mode); }
};

struct SetWatchesRequest {
  Zxid since{};
  PathList data;
  PathList exists;
  PathList children;

  static void fields(auto& self, auto& visit) { visit(self.since, self.data, self.exists, self.children); }
};

struct SetWatches2Request {
  SetWatchesRequest once;
  PathList persistent;
  PathList recursive;

  static void fields(auto& self, auto& visit) { visit(self.once, self.persistent, self.recursive); }
};

/// For create2, create_container and create_ttl.
struct CreateReply {
  std::string_view path;
  Stat stat;

  static void fields(auto& self, auto& visit) { visit(self.path, self.stat); }
};

/// For get_data and reconfig.
struct DataReply {
  Bytes data;
  Stat stat;

  static void fields(auto& self, auto& visit) { visit(self.data, self.stat); }
};

struct AclReply {
  AclList acl;
  Stat stat;

  static void fields(auto& self, auto& visit) { visit(self.acl, self.stat); }
};

/// The record follows a reply header that has `xid::event` and the zxid of the change.
struct WatchEvent {
  static constexpr std::int32_t connected = 3;

  EventType type{};
  std::int32_t state = connected;
  std::string_view path;

  static void fields(auto& self, auto& visit) { visit(self.type, self.state, self.path); }
};

}  // namespace rookery::wire
