#pragma once

// Questions about a whole ensemble, for `Client::call` and `Client::submit`. The member that is asked gathers the
// answer from the others. All need the super user, also under skipACL, and end with `unsupported` on ZooKeeper.
// A chroot applies to the path that is asked about; the paths in a reply are the server's.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "rookery/members.hpp"
#include "rookery/options.hpp"

namespace rookery {

/// The ids of the members that have not answered in time. What only they know is missing from the reply.
using SilentMembers = std::vector<std::uint64_t>;

/// Where a client is connected.
struct Attachment {
  std::uint64_t member = 0;
  std::string address;  ///< The client's, as is the port.
  std::uint16_t port = 0;
};

struct SessionList {
  struct Session {
    SessionId id{};
    Millis timeout{};
    std::uint64_t ephemerals = 0;
    std::optional<Attachment> connection;  ///< The rest is known only with one.
    std::int64_t connected_at = 0;         ///< Unix milliseconds.
    std::vector<Identity> identities;      ///< Without its address. Of a digest, only the user's name.
    std::uint64_t watches = 0;
    std::uint64_t streams = 0;
  };

  std::vector<Session> sessions;  ///< By id.
  bool more = false;              ///< Ask again, after the last of these.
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
  std::uint64_t total = 0;            ///< Those past the limit included.
  SilentMembers silent;
};

struct WatchList {
  enum class Kind : std::int32_t { data = 0, children = 1, persistent = 2, recursive = 3, stream = 4 };

  struct Entry {
    std::string path;  ///< The one asked about, or the ancestor from which this covers it.
    Kind kind = Kind::data;
    SessionId session{};  ///< Zero for a request over HTTP.
    Attachment connection;
    Scope scope = Scope::node;  ///< Of a stream, as is the delivery.
    Delivery delivery = Delivery::every;
  };

  std::string path;
  std::vector<Entry> watches;  ///< By member, then by the age of the connection.
  std::string next;            ///< Unless it is empty, ask again with this as `after`. It is safe in a URL.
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
    std::string path;                 ///< The watched one: a change of a child counts under its parent's watches.
    std::uint64_t notifications = 0;  ///< In the last minute: its changes times the watchers of each.
    std::uint64_t changes = 0;        ///< Those of the last minute that notified anyone.
    std::uint64_t watchers = 0;       ///< Now, or for the average change if that is more.
    std::uint64_t children = 0;
    std::vector<Flag> flags;
  };

  std::vector<Path> paths;  ///< By notifications, watchers and children. One with a flag is kept over one without.
  SilentMembers silent;
};

std::string_view name_of(LockQueue::Mode mode);
std::string_view name_of(WatchList::Kind kind);
std::string_view name_of(Scope scope);
std::string_view name_of(Delivery delivery);
std::string_view name_of(HotPaths::Flag flag);
/// What usually helps, in a sentence.
std::string_view remedy_for(HotPaths::Flag flag);

// What follows from the reply to op::ListMembers.

enum class Health {
  healthy,
  degraded,    ///< It serves, but a member cannot be reached, is sick, is not ready, or is at a shared bound.
  leaderless,  ///< The member that was asked knows no leader.
};

std::string_view name_of(Health health);
Health health_of(const Members& list);
/// standalone, leader, follower, observer, joining or leaving.
std::string_view role_of(const Members::Member& member, const Members& list);
/// In transactions, behind the foremost member. Unknown for one that has not been heard since the last start.
std::optional<std::int64_t> lag_of(const Members::Member& member, const Members& list);

/// Such as "0x100a3f2c4e80001".
std::string text_of(SessionId session);
/// Reads that form, or a decimal number.
std::optional<SessionId> parse_session_id(std::string_view text);

namespace op {

// A `limit` of 0 leaves it to the server, which may give fewer than are asked for.

struct ListSessions {
  using Reply = SessionList;
  explicit ListSessions(SessionId last = {}, std::uint32_t most = 0) : after(last), limit(most) {}

  SessionId after;  ///< Zero starts at the first.
  std::uint32_t limit;
};

/// Ends a session as its timeout would. Gives `unknown_session` if there is none, and `bad_arguments` for the
/// caller's own.
struct ExpireSession {
  using Reply = Done;
  explicit ExpireSession(SessionId id) : session(id) {}

  SessionId session;
};

/// The queue of a lock, semaphore or election of Rookery's recipes, Curator's or kazoo's. May give `no_node`.
struct InspectLock {
  using Reply = LockQueue;
  explicit InspectLock(std::string lock, std::uint32_t most = 0) : path(std::move(lock)), limit(most) {}

  std::string path;
  std::uint32_t limit;
};

/// The watches and streams on a path, and those that cover it from above. The node need not exist.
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
