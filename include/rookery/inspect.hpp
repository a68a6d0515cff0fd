#pragma once

// Operations that inspect a whole ensemble, for `Client::call` and `Client::submit`. The connected member gathers the
// answer from the other members. All of them need the super user, even with skipACL, and fail with `unsupported` on
// ZooKeeper. The chroot applies to the path in a request, but the paths in a reply are the server's full paths.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "rookery/members.hpp"
#include "rookery/options.hpp"

namespace rookery {

/// The ids of the members that did not answer in time. Whatever only those members know is missing from the reply.
using SilentMembers = std::vector<std::uint64_t>;

/// Where a client is connected.
struct Attachment {
  std::uint64_t member = 0;
  std::string address;  ///< `address` and `port` are those of the client's end.
  std::uint16_t port = 0;
};

struct SessionList {
  struct Session {
    SessionId id{};
    Millis timeout{};
    std::uint64_t ephemerals = 0;
    /// Empty if no connection is known. The following fields are then unknown too.
    std::optional<Attachment> connection;
    std::int64_t connected_at = 0;  ///< Unix milliseconds.
    /// Leaves out the `ip` identity. A digest identity shows only the user's name.
    std::vector<Identity> identities;
    std::uint64_t watches = 0;
    std::uint64_t streams = 0;
  };

  std::vector<Session> sessions;  ///< Sorted by id.
  bool more = false;              ///< There are more sessions. To get them, pass the last id as `after`.
  std::uint64_t total = 0;
  SilentMembers silent;
};

struct LockQueue {
  enum class Mode : std::int32_t { exclusive = 0, shared = 1, lease = 2 };

  struct Contender {
    std::string path;
    Mode mode = Mode::exclusive;
    bool holds = false;
    SessionId session{};  ///< Zero if the node is not ephemeral.
    std::optional<Attachment> connection;
    Zxid czxid{};            ///< The fencing token, in Rookery's recipes.
    std::int64_t ctime = 0;  ///< When it joined the queue, in Unix milliseconds.
    std::string data;        ///< The first 256 bytes.
  };

  std::string path;
  std::vector<Contender> contenders;  ///< The holders, then the waiters in the order of their turns.
  std::uint64_t total = 0;            ///< The number of contenders, including those beyond the limit.
  SilentMembers silent;
};

struct WatchList {
  enum class Kind : std::int32_t { data = 0, children = 1, persistent = 2, recursive = 3, stream = 4 };

  struct Entry {
    std::string path;  ///< The path in the request, or the ancestor on which the watch is set.
    Kind kind = Kind::data;
    SessionId session{};  ///< Zero for a request over HTTP.
    Attachment connection;
    Scope scope = Scope::node;  ///< `scope` and `delivery` apply only to a stream.
    Delivery delivery = Delivery::every;
  };

  std::string path;
  std::vector<Entry> watches;  ///< Sorted by member, and then by the age of the connection.
  std::string next;            ///< If this is not empty, pass it as `after` to get more. It needs no escaping in a URL.
  std::uint64_t total = 0;
  SilentMembers silent;
};

struct HotPaths {
  enum class Flag : std::int32_t {
    many_children = 0,       ///< Over 1,000.
    many_watchers = 1,       ///< Over 1,000.
    many_notifications = 2,  ///< Over 10,000 in the last minute.
  };

  struct Path {
    /// The watched path. If a child's change fires watches on its parent, they count under the parent's path.
    std::string path;
    std::uint64_t notifications = 0;  ///< Notifications in the last minute, summed over its changes.
    std::uint64_t changes = 0;        ///< The changes in the last minute that notified anyone.
    /// The current number of watchers, or the average number that a change notified, whichever is higher.
    std::uint64_t watchers = 0;
    std::uint64_t children = 0;
    std::vector<Flag> flags;
  };

  /// Sorted by notifications, then watchers, then children. If the limit cuts the list, flagged paths are kept first.
  std::vector<Path> paths;
  SilentMembers silent;
};

std::string_view name_of(LockQueue::Mode mode);
std::string_view name_of(WatchList::Kind kind);
std::string_view name_of(Scope scope);
std::string_view name_of(Delivery delivery);
std::string_view name_of(HotPaths::Flag flag);
/// Returns a sentence of advice for a path with this flag.
std::string_view remedy_for(HotPaths::Flag flag);

// The following functions interpret the reply to op::ListMembers.

enum class Health {
  healthy,
  /// The ensemble serves, but a member is unreachable, sick, not ready, or at a limit that all clients share.
  degraded,
  leaderless,  ///< The member that was asked knows no leader.
};

std::string_view name_of(Health health);
Health health_of(const Members& list);
/// Returns "standalone", "leader", "follower", "observer", "joining" or "leaving".
std::string_view role_of(const Members::Member& member, const Members& list);
/// How many transactions the member is behind the most advanced one. Empty if the member that was asked has not
/// heard from it since starting.
std::optional<std::int64_t> lag_of(const Members::Member& member, const Members& list);

/// Formats a session id in hexadecimal, such as "0x100a3f2c4e80001".
std::string text_of(SessionId session);
/// Parses a session id in hexadecimal with "0x", or in decimal. Returns nothing if the text is malformed.
std::optional<SessionId> parse_session_id(std::string_view text);

namespace op {

// A `limit` of 0 lets the server choose. The server may return fewer items than the limit.

struct ListSessions {
  using Reply = SessionList;
  explicit ListSessions(SessionId last = {}, std::uint32_t most = 0) : after(last), limit(most) {}

  SessionId after;  ///< Zero starts at the first.
  std::uint32_t limit;
};

/// Expires a session at once. Fails with `unknown_session` if there is no such session, and with `bad_arguments` if it
/// is the caller's own.
struct ExpireSession {
  using Reply = Done;
  explicit ExpireSession(SessionId id) : session(id) {}

  SessionId session;
};

/// Lists the queue of a lock, semaphore or election that was made by Rookery's recipes, Curator or kazoo. Fails with
/// `no_node` if the path does not exist.
struct InspectLock {
  using Reply = LockQueue;
  explicit InspectLock(std::string lock, std::uint32_t most = 0) : path(std::move(lock)), limit(most) {}

  std::string path;
  std::uint32_t limit;
};

/// Lists the watches and streams on a path, and those on its ancestors that cover it. The node need not exist.
struct ListWatches {
  using Reply = WatchList;
  explicit ListWatches(std::string watched, std::string next = {}, std::uint32_t most = 0)
      : path(std::move(watched)), after(std::move(next)), limit(most) {}

  std::string path;
  std::string after;
  std::uint32_t limit;
};

struct ListHotPaths {
  using Reply = HotPaths;
  explicit ListHotPaths(std::uint32_t most = 0) : limit(most) {}

  std::uint32_t limit;
};

}  // namespace op
}  // namespace rookery
