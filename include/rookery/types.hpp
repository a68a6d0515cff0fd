#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

namespace rookery {

// Both are 64 bits on the wire; distinct types turn a swapped argument into a compile error.
enum class Zxid : std::int64_t {};       ///< A transaction's position in the total order of all writes.
enum class SessionId : std::int64_t {};  ///< Zero means no session.

constexpr std::int64_t to_int(Zxid zxid) { return static_cast<std::int64_t>(zxid); }
constexpr std::int64_t to_int(SessionId session) { return static_cast<std::int64_t>(session); }

/// Pass this as the expected version to match any version.
inline constexpr std::int32_t any_version = -1;

struct Stat {
  Zxid czxid{};                  ///< The transaction that created the node.
  Zxid mzxid{};                  ///< The last transaction that set the node's data.
  std::int64_t ctime = 0;        ///< Unix milliseconds.
  std::int64_t mtime = 0;        ///< Unix milliseconds.
  std::int32_t version = 0;      ///< Counts changes of the data.
  std::int32_t cversion = 0;     ///< Counts children created and deleted.
  std::int32_t aversion = 0;     ///< Counts changes of the ACL.
  SessionId ephemeral_owner{};   ///< Zero unless the node is ephemeral.
  std::int32_t data_length = 0;  ///< In bytes.
  std::int32_t num_children = 0;
  Zxid pzxid{};  ///< The last transaction that created or deleted a child.

  bool operator==(const Stat&) const = default;
};

namespace permission {
inline constexpr std::int32_t read = 1;
inline constexpr std::int32_t write = 2;
inline constexpr std::int32_t create = 4;  ///< Of children.
inline constexpr std::int32_t remove = 8;  ///< Of children.
inline constexpr std::int32_t admin = 16;
inline constexpr std::int32_t all = 31;
}  // namespace permission

struct Identity {
  std::string scheme;
  std::string id;

  bool operator==(const Identity&) const = default;
};

struct AclEntry {
  std::int32_t permissions = 0;
  Identity who;

  bool operator==(const AclEntry&) const = default;
};

using Acl = std::vector<AclEntry>;

/// Returns the ACL that gives everyone all permissions.
inline Acl open_acl() { return {{permission::all, {"world", "anyone"}}}; }

enum class CreateMode : std::int32_t {
  persistent = 0,
  ephemeral = 1,  ///< Deleted when its session ends.
  persistent_sequential = 2,
  ephemeral_sequential = 3,
  container = 4,  ///< Deleted some time after its last child is deleted.
  ttl = 5,        ///< Deleted once it has no children and has been unchanged for its time to live.
  ttl_sequential = 6,
};

/// What a ZooKeeper watch reports.
enum class EventType : std::int32_t { created = 1, deleted = 2, data_changed = 3, children_changed = 4 };

/// What a stream reports. A node is also `added` when the reader gains READ on it, and `removed` when the reader loses
/// READ.
enum class ChangeType : std::int32_t { added = 1, removed = 2, data_changed = 3, acl_changed = 4 };

/// The nodes that a stream covers.
enum class Scope : std::int32_t {
  node = 0,      ///< The path itself.
  children = 1,  ///< Its children, without the path itself.
  subtree = 2,   ///< The path and everything below it.
};

enum class Delivery : std::int32_t {
  every = 0,   ///< Every change is delivered.
  latest = 1,  ///< Once in each window, the last change of each path is delivered.
  signal = 2,  ///< At most once in each window, a signal says that something has changed.
};

}  // namespace rookery
