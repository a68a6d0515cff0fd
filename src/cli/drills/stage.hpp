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

/// For the sessions that are not meant to expire.
inline constexpr Millis long_session{30'000};

inline SteadyTime now() { return SteadyTime::clock::now(); }
inline std::int64_t ms_since(SteadyTime then) { return std::chrono::duration_cast<Millis>(now() - then).count(); }

/// Whether the server has a watch on `path` for this client. Its answer comes after every earlier event.
bool is_watching(const Client& client, const std::string& path);

/// Where one drill plays: a subtree of its own, which is the root for all its clients, a proxy, and the timeline.
/// For one thread.
class Stage {
 public:
  /// Makes the subtree, through the first server of `connect_string`. Throws Failure.
  Stage(std::string_view connect_string, const Settings& chosen, Report& report);

  /// Runs `play`, gives the verdict and, unless the server is a scratch one, removes the subtree.
  void perform(const std::function<std::string()>& play);

  const Settings& settings;
  /// Is never cut off, and so can write and look on during a fault.
  const Client& observer() const { return observer_; }
  std::uint16_t server_port() const;
  testing::Proxy& proxy();

  /// Starts to connect, to the drill's server unless another is named.
  Client dial(Options options, std::string_view server = {}) const;
  Client connect(std::string_view server = {}, Millis session_timeout = long_session) const;
  Client connect_by_proxy(Millis session_timeout = long_session) { return connect(proxy().address(), session_timeout); }

  /// Fails the drill if `condition` does not come to hold in time. `what` goes on from "waiting until".
  void await(std::string_view what, const std::function<bool()>& condition, Millis extra_patience = {}) const;
  void await(const Client& client, State state) const;
  /// For a fault that is to last so long. Nothing is awaited by sleeping.
  void let_pass(Millis time) const;

  template <class... Arguments>
  void note(fmt::format_string<const Arguments&...> format, const Arguments&... arguments) {
    report_.timeline.push_back({Millis(ms_since(began_)), fmt::format(format, arguments...)});
  }

  /// Fails the drill, for the reason given, unless `holds`.
  template <class... Arguments>
  void require(bool holds, fmt::format_string<const Arguments&...> format, const Arguments&... arguments) const {
    if (!holds) end(Verdict::failed, fmt::format(format, arguments...));
  }

  /// Records a figure for the JSON, and gives it back.
  std::int64_t figure(std::string name, std::int64_t value);
  void caveat(std::string text) { report_.caveats.push_back(std::move(text)); }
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
