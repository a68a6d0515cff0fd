#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "rookery/feed.hpp"
#include "rookery/options.hpp"

namespace rookery {

enum class State {
  connecting,  ///< There is no session yet in this generation.
  connected,   ///< The session is certain to be alive.
  /// Disconnected, or without a reply for two thirds of the timeout. The session may still be resumed.
  suspended,
  /// The server reported the expiry, or a whole timeout passed without a reply. The next state is `connecting` or
  /// `closed`.
  expired,
  closed,  ///< Final.
};

std::string_view name_of(State state);

/// What the connected server supports beyond ZooKeeper 3.5. An operation that needs a missing feature fails with
/// `unsupported`.
struct Features {
  bool streams = false;
  bool pages = false;
  bool predecessor = false;
  bool members = false;
  /// A client cannot ask ZooKeeper about this. So it is true until a server refuses a persistent watch in this session,
  /// as servers before 3.6 do.
  bool persistent_watches = true;
  bool inspect = false;
  /// op::CheckCzxid. A server offers it only if every member of its ensemble runs a release that has it.
  bool czxid = false;
};

struct Status {
  State state = State::connecting;
  Generation generation = 1;  ///< In the state `expired`, this is the session that has ended.
  SessionKey session;         ///< Empty while connecting.
  Millis session_timeout{};   ///< The timeout that the server granted.
  Features features;          ///< The features of the server that was connected last.
  bool read_only = false;     ///< That server has no quorum.
  std::string server;         ///< The host and port of the server that was dialled last.

  std::chrono::steady_clock::time_point since;  ///< When this state began.
  std::uint64_t changes = 0;                    ///< Counts changes of state.
  /// Why the last connection or attempt failed, as text for people. Empty while connected.
  std::string problem;
};

/// Delivers the status at the time of its creation, and then each change of state. If 1,024 statuses are unread, a new
/// one replaces the newest, which shows as a jump in `changes`.
using StatusFeed = Feed<Status>;

/// Totals over a client's life.
struct Traffic {
  std::uint64_t requests = 0;  ///< Requests sent, including the client's internal ones but not pings.
  std::uint64_t events = 0;    ///< Watch events received.
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
};

}  // namespace rookery
