#pragma once

// A drill makes one fault on purpose, measures what clients and recipes do about it, and judges that.

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/drills/subjects.hpp"
#include "rookery/options.hpp"

namespace rookery::drills {

struct Settings {
  std::optional<std::string> server;  ///< "host:port[/parent]". Without one, each drill has a scratch server.
  int waiters = 800;                  ///< For herd.
  int clients = 10'000;               ///< For storm.
  int writes = 1'000;                 ///< For resume.
  int members = 3;                    ///< For failover.
  Millis session_timeout{2'000};      ///< Of the sessions that are left to expire.
  Millis patience{30'000};            ///< How long any one step may take.
  Options client;                     ///< Only its TLS and its logins count.
  Subjects subjects;
  const std::atomic<bool>* interrupted = nullptr;  ///< Once set, the drill cleans up and is skipped.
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
  std::vector<std::string> caveats;  ///< Such as that there were fewer clients than were asked for.
};

std::vector<std::string> names();
/// Throws Failure unless it is among them.
void check_name(std::string_view name);

/// Throws Failure if it cannot begin, as when the server is out of reach.
Report run(std::string_view name, const Settings& settings);

std::string_view name_of(Verdict verdict);
std::string as_text(const Report& report);
/// One line.
std::string as_json(const Report& report);

}  // namespace rookery::drills
