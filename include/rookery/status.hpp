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
  suspended,   ///< Cut off, or unanswered for two thirds of the timeout. The session may yet be resumed, or be lost.
  expired,     ///< The server said so, or a whole timeout passed unanswered. Next comes connecting, or closed.
  closed,      ///< Final.
};

std::string_view name_of(State state);

/// What the connected server can do beyond ZooKeeper 3.5. Using what it cannot gives `unsupported`.
struct Features {
  bool streams = false;
  bool pages = false;
  bool predecessor = false;
  bool members = false;
  /// ZooKeeper has no way to ask, so this holds until a server has refused one in this session, as those before 3.6 do.
  bool persistent_watches = true;
  bool inspect = false;
};

struct Status {
  State state = State::connecting;
  Generation generation = 1;  ///< With `expired`, that of the session that ended.
  SessionKey session;         ///< Empty while connecting.
  Millis session_timeout{};   ///< As the server granted it.
  Features features;          ///< Of the last server that was connected.
  bool read_only = false;     ///< That server has no quorum.
  std::string server;         ///< Its host and port.

  std::chrono::steady_clock::time_point since;  ///< When this state began.
  std::uint64_t changes = 0;                    ///< Counts changes of state.
  std::string problem;  ///< In words, why the last connection or attempt failed. Empty while connected.
};

/// The status at its creation, and then each change. When 1,024 are unread a new one replaces the newest, which
/// shows as a jump in `changes`.
using StatusFeed = Feed<Status>;

/// Totals over a client's life.
struct Traffic {
  std::uint64_t requests = 0;  ///< Sent, the client's own included, pings aside.
  std::uint64_t events = 0;    ///< Watch events received.
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
};

}  // namespace rookery
