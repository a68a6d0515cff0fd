// ROOKERY_SEEDS sets how many seeds to run, and ROOKERY_FIRST_SEED the first. A run of one seed logs every step.

#include "simulation/simulation.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "base/log.hpp"
#include "support/served.hpp"

namespace rookery::test {
namespace {

using replica::Safeguard;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

#ifdef NDEBUG
constexpr std::uint64_t usual_seeds = 500;
#else
constexpr std::uint64_t usual_seeds = 25;
#endif

std::string replay;  ///< How to run the current seed again.

/// A failed ROOKERY_CHECK aborts the process, so a signal handler has to name the seed.
void tell_replay(int /*signal*/) { [[maybe_unused]] const auto written = write(2, replay.data(), replay.size()); }

class Simulation : public ::testing::Test {
 protected:
  Simulation() { log::set_level(log::Level::error); }

  static std::string first_violation(Defect defect) {
    for (std::uint64_t seed = 0; seed < 100; ++seed) {
      if (const Report report = simulate(seed, defect); !report.violation.empty()) return report.violation;
    }
    return "";
  }

  /// Whether some seed breaks a promise in the way that `pattern` describes, when the safeguard is waived.
  /// A seed takes seconds under the sanitizers. So if a search becomes long, start it at the seed that this prints.
  static bool finds(const std::string& pattern, Safeguard waived, std::uint64_t first_seed = 0) {
    for (std::uint64_t seed = first_seed; seed < first_seed + 1'000; ++seed) {
      if (!::testing::Value(simulate(seed, Defect::none, waived).violation, ContainsRegex(pattern))) continue;
      fmt::print("found with seed {}\n", seed);
      return true;
    }
    return false;
  }
};

TEST_F(Simulation, KeepsEveryPromiseUnderRandomFaults) {
  const char* given = std::getenv("ROOKERY_FIRST_SEED");
  const std::uint64_t first = given != nullptr ? std::stoull(given) : 0;
  const std::uint64_t count = seeds(usual_seeds);
  if (count == 1) log::set_level(log::Level::info);
  std::signal(SIGABRT, tell_replay);

  Report total;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    replay = fmt::format("To replay: ROOKERY_FIRST_SEED={} ROOKERY_SEEDS=1\n", seed);
    const Report report = simulate(seed);
    EXPECT_TRUE(report.violation.empty()) << replay << report.violation;
    for (const auto figure : {&Report::writes, &Report::terms, &Report::snapshots, &Report::wipes, &Report::expiries,
                              &Report::expiries_told})
      total.*figure += report.*figure;
  }
  std::signal(SIGABRT, SIG_DFL);
  fmt::print(
      "{} seeds: {} writes, {} terms, {} snapshots installed, {} disks wiped, {} sessions expired, {} clients told "
      "so\n",
      count, total.writes, total.terms, total.snapshots, total.wipes, total.expiries, total.expiries_told);
  if (count < 100) return;
  EXPECT_GT(std::min({total.terms, total.snapshots, total.wipes, total.expiries, total.expiries_told}), count / 10);
}

TEST_F(Simulation, ReplaysASeedExactly) {
  for (std::uint64_t seed = 0; seed < 3; ++seed) EXPECT_EQ(simulate(seed).digest, simulate(seed).digest);
}

TEST_F(Simulation, CatchesDisksThatLieAboutSyncs) {
  EXPECT_THAT(first_violation(Defect::disks_lie_about_syncs), HasSubstr("P2"));
}

TEST_F(Simulation, CatchesWipedMembersThatPassForTheirFormerSelves) {
  EXPECT_NE(first_violation(Defect::wiped_disks_keep_their_ids), "");
}

TEST_F(Simulation, CatchesAClockThatRaces) { EXPECT_THAT(first_violation(Defect::one_clock_races), HasSubstr("P6")); }

TEST_F(Simulation, CatchesAClientThatReportsAnExpiredSessionAsConnected) {
  EXPECT_THAT(first_violation(Defect::client_clocks_crawl), HasSubstr("reports that it is connected"));
}

TEST_F(Simulation, CatchesAMemberThatIgnoresItsHungLog) {
  EXPECT_TRUE(finds("a hung log disk .* serves without a write", Safeguard::notice_sickness));
}

TEST_F(Simulation, CatchesAMemberThatIgnoresItsHungCheckpoints) {
  EXPECT_TRUE(finds("a hung checkpoint disk .* P10", Safeguard::notice_sickness, 12));
}

TEST_F(Simulation, CatchesPausesThatGrantEveryLeaseAnew) {
  EXPECT_TRUE(finds("repeated pauses .* a dead session", Safeguard::extend_leases_by_pause));
}

TEST_F(Simulation, CatchesALoopOfSnapshots) {
  EXPECT_TRUE(finds("a second snapshot", Safeguard::keep_log_for_returning_member, 46));
}

TEST_F(Simulation, CatchesElectionsThatOutrunTheDisks) {
  EXPECT_TRUE(finds("no new leader is elected", Safeguard::wait_for_slow_votes, 73));
}

TEST_F(Simulation, CatchesEventsThatOutlastTheLease) {
  EXPECT_TRUE(finds("P6: the session of client", Safeguard::count_events_as_contact, 12));
}

}  // namespace
}  // namespace rookery::test
