#pragma once

#include <fmt/core.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.hpp"
#include "cli/drills/drills.hpp"
#include "rookery/proxy.hpp"

namespace rookery::drills {

/// The timeout of the sessions that should not expire during a drill.
inline constexpr Millis long_session{30'000};

inline SteadyTime now() { return SteadyTime::clock::now(); }
inline std::int64_t ms_since(SteadyTime then) { return std::chrono::duration_cast<Millis>(now() - then).count(); }

/// Whether the server has a watch on `path` for this client. The server's reply arrives after every earlier watch
/// event.
bool is_watching(const Client& client, const std::string& path);

/// The environment of one running drill: a private subtree that all its clients use as their chroot, a proxy for
/// causing faults, and the report. Use it from one thread only.
class Context {
 public:
  /// Connects to the first server in `connect_string` and creates the subtree. Throws Failure.
  Context(std::string_view connect_string, const Settings& chosen, Report& report);

  /// Runs `body` and records the verdict. Then removes the subtree, unless the server is a scratch server.
  void perform(const std::function<std::string()>& body);

  const Settings& settings;
  /// A client that bypasses the proxy, so it can read and write while other clients are cut off.
  const Client& observer() const { return observer_; }
  std::uint16_t server_port() const;
  testing::Proxy& proxy();

  /// Returns a client that has started to connect to `server`, or by default to the drill's server.
  Client dial(Options options, std::string_view server = {}) const;
  Client connect(std::string_view server = {}, Millis session_timeout = long_session) const;
  Client connect_by_proxy(Millis session_timeout = long_session) { return connect(proxy().address(), session_timeout); }

  /// Polls `condition` until it is true, and fails the drill on a timeout. `what` completes the phrase "waiting until"
  /// in the failure message.
  void await(std::string_view what, const std::function<bool()>& condition, Millis extra_time = {}) const;
  void await(const Client& client, State state) const;
  /// Sleeps for `time`. Use this only to make a fault last; to wait for something to happen, use `await`.
  void sleep_for(Millis time) const;

  /// Adds a line to the report's timeline.
  template <class... Arguments>
  void note(fmt::format_string<const Arguments&...> format, const Arguments&... arguments) {
    report_.timeline.push_back({Millis(ms_since(began_)), fmt::format(format, arguments...)});
  }

  /// Fails the drill with the formatted reason if `holds` is false.
  template <class... Arguments>
  void require(bool holds, fmt::format_string<const Arguments&...> format, const Arguments&... arguments) const {
    if (!holds) end(Verdict::failed, fmt::format(format, arguments...));
  }

  /// Records a figure for the JSON report, and returns `value`.
  std::int64_t figure(std::string name, std::int64_t value);
  void caveat(std::string text) { report_.caveats.push_back(std::move(text)); }
  /// Ends the drill by throwing an exception that `perform` catches.
  [[noreturn]] static void end(Verdict verdict, std::string reason);

 private:
  Error remove_subtree(const std::string& path) const;

  Report& report_;
  std::string server_;
  std::string root_;
  Client observer_;
  std::optional<testing::Proxy> proxy_;
  SteadyTime began_;
};

}  // namespace rookery::drills
