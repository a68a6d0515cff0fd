#include "cli/bench/bench.hpp"

#include <fmt/core.h>

#include <exception>

#include "base/check.hpp"
#include "base/log.hpp"
#include "cli/bench/load.hpp"

namespace rookery::bench {
namespace {

using Clock = std::chrono::steady_clock;

/// The pipeline depth of the connection that creates and removes the subtree.
constexpr std::size_t control_depth = 4'096;

/// Runs the load until `done` returns true, and returns the elapsed time.
Seconds drive(Pool& pool, Load& load, const std::function<bool(Seconds passed)>& done) {
  const SteadyTime start = Clock::now();
  pool.run(load, [&] {
    // The clock is read first, so that a paced load has seen every request fall due that `passed` covers.
    const Seconds passed = Clock::now() - start;
    load.advance();
    return done(passed);
  });
  return Clock::now() - start;
}

Report report_of(const Plan& plan, const Histogram& measured, Seconds elapsed) {
  return {plan, measured.count(), elapsed, measured.quantile(0.5), measured.quantile(0.99), measured.quantile(0.999)};
}

Report measure(const Plan& plan, Pool& pool, Subtree& subtree) {
  subtree.make(pool, pool.open(control_depth));
  const auto load = Load::open(plan, pool, subtree);
  load->start();
  if (plan.mix == Mix::stream) {
    const Seconds elapsed = drive(pool, *load, [&](Seconds /*passed*/) { return load->is_drained(); });
    return report_of(plan, load->latencies, elapsed);
  }
  drive(pool, *load, [&](Seconds passed) { return passed >= plan.warmup; });
  load->latencies.clear();
  const SteadyTime measured_from = Clock::now();
  const Seconds elapsed =
      drive(pool, *load, [&](Seconds passed) { return passed >= plan.duration || load->is_finished(); });
  const Histogram measured = load->latencies;

  load->stop();
  pool.run(*load, [&] { return load->is_drained(); });
  if (plan.rate == 0) return report_of(plan, measured, elapsed);
  // In an open loop, every request that fell due during the run counts, even if its reply came after the end.
  return report_of(plan, load->latencies, Clock::now() - measured_from);
}

class IgnoreReplies : public Traffic {
  void on_reply(Connection& /*connection*/, const Request& /*request*/, Error /*error*/,
                std::string_view /*body*/) override {}
};

/// Closes the sessions of all but the first `keep` connections. This also waits for every write in flight.
void close_sessions(Pool& pool, std::size_t keep) {
  IgnoreReplies traffic;
  for (Connection& connection : pool.connections()) {
    if (connection.index() >= keep) connection.close_session();
    pool.refill_and_flush(connection, traffic);
  }
  pool.run(traffic, [&] { return pool.is_idle(); });
}

void clean_up(Pool& pool, Subtree& subtree) {
  pool.set_interruptible(false);
  pool.set_spinning(false);
  if (subtree.exists()) {
    close_sessions(pool, 1);
    Connection& control = pool.connections().front();
    subtree.remove(pool, control.is_open() ? control : pool.open(control_depth));
  }
  close_sessions(pool, 0);
}

}  // namespace

std::optional<Report> run(const Plan& plan, const std::atomic<bool>& interrupted) {
  Pool pool(plan, interrupted);
  Subtree subtree(plan);
  std::optional<Report> report;
  std::exception_ptr failure;
  try {
    report = measure(plan, pool, subtree);
  } catch (const std::exception&) {
    if (!interrupted) failure = std::current_exception();
    if (interrupted && subtree.exists()) log::info("interrupted; deleting {}", subtree.root());
  }
  try {
    clean_up(pool, subtree);
  } catch (const Failure& obstacle) {
    if (subtree.exists()) log::warning("{} is left behind: {}", subtree.root(), obstacle.what());
    if (!failure) throw;
  }
  if (failure) std::rethrow_exception(failure);
  return report;
}

}  // namespace rookery::bench
