#pragma once

// A drill causes one fault on purpose, measures how clients and recipes react, and gives a verdict.

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/drills/implementations.hpp"
#include "rookery/options.hpp"

namespace rookery::drills {

struct Settings {
  /// "host:port[/parent]". If this is not set, each drill starts a temporary (scratch) server.
  std::optional<std::string> server;
  int waiters = 800;              ///< The number of lock waiters in the drill `herd`.
  int clients = 10'000;           ///< The number of clients in the drill `storm`.
  int writes = 1'000;             ///< The number of writes in the drill `resume`.
  int members = 3;                ///< The size of the ensemble in the drill `failover`.
  Millis session_timeout{2'000};  ///< The timeout of the sessions that a drill lets expire.
  Millis step_timeout{30'000};    ///< How long any one step may take.
  Options client;                 ///< Only the TLS and login options are used.
  Implementations implementations;
  /// When this flag is set, the drill cleans up and is reported as skipped.
  const std::atomic<bool>* interrupted = nullptr;
};

enum class Verdict { passed, failed, skipped };

struct Report {
  struct Moment {
    Millis at;
    std::string text;
  };

  std::string drill;
  std::string claim;
  std::vector<Moment> timeline;
  std::vector<std::pair<std::string, std::int64_t>> figures;
  Verdict verdict = Verdict::failed;
  std::string reason;
  /// Limits on the result, such as that fewer clients could connect than were asked for.
  std::vector<std::string> caveats;
};

std::vector<std::string> names();
/// Throws Failure unless `name` is the name of a drill.
void check_name(std::string_view name);

/// Runs one drill. Throws Failure if the drill cannot begin, for example because the server is unreachable.
Report run(std::string_view name, const Settings& settings);

std::string_view name_of(Verdict verdict);
std::string as_text(const Report& report);
/// Formats the report as one line of JSON.
std::string as_json(const Report& report);

}  // namespace rookery::drills
