#pragma once

// A load generator for any server that speaks ZooKeeper's protocol. It runs on one thread.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rookery/options.hpp"

namespace rookery::bench {

using Seconds = std::chrono::duration<double>;

enum class Mix {
  // The order matters, because plan.cpp compares these values. RequestLoad runs the first group.
  get,
  exists,
  children,
  children2,
  count,
  get_acl,
  multi_read,
  watch,
  sync,
  set,
  set_acl,
  create,
  sequential,
  ephemeral,
  remove,
  multi,
  mixed,
  // Each of the following has a Load class of its own, and takes no --rate.
  sessions,
  // Each of the following has one writer and many watchers.
  events,
  rereads,
  stream_events,
  stream,
};

/// The rates of a stream workload, whose writer and readers follow a schedule instead of running at full speed.
struct Pace {
  int updates_per_second = 0;
  int reads_per_second = 0;            ///< How many changes each watcher consumes in a second.
  std::chrono::milliseconds window{};  ///< The stream's merge window. Zero asks for every change.
};

/// The options from the command line. An empty optional takes the workload's default.
struct Options {
  std::string servers = "127.0.0.1:2181";  ///< HOST[:PORT],...[/PARENT], as in a connect string.
  std::optional<int> connections;
  std::optional<int> depth;
  std::optional<int> nodes;
  std::optional<int> rate;
  int levels = 0;
  int watchers = 1'000;
  int value_bytes = 100;
  double seconds = 5;
  double warmup_seconds = 1;
  double timeout_seconds = 20;
  rookery::Options client;  ///< Only the TLS, SASL, credentials and server name settings are used.
};

struct Address {
  std::string host;
  std::string port;
};

/// The settings of one run, with every default filled in.
struct Plan {
  std::string workload;
  Mix mix = Mix::get;
  std::vector<Address> servers;
  std::string parent;  ///< The run's own subtree is made below this node.
  int connections = 0;
  /// The requests in flight on each connection. With watchers, how many writes the writer may be ahead of the slowest.
  int depth = 0;
  int watchers = 0;
  int nodes = 0;
  int levels = 0;  ///< The number of extra ancestors, which only make the paths longer.
  int rate = 0;    ///< Requests a second for an open loop. Zero means a closed loop.
  int value_bytes = 0;
  Pace pace;
  Seconds warmup{};
  Seconds duration{};
  Seconds timeout{};  ///< The longest wait for the server.
  rookery::Options client;
};

/// The result of a run. A latency is the time from a request to its reply, or from a write to its event.
struct Report {
  Plan plan;
  std::uint64_t count = 0;
  Seconds elapsed{};
  std::chrono::nanoseconds p50{};
  std::chrono::nanoseconds p99{};
  std::chrono::nanoseconds p999{};
};

/// Returns the names of all workloads, separated by commas.
std::string workload_names();

/// Throws Failure on an unknown workload or a malformed address.
Plan make_plan(std::string_view workload, const Options& options);

/// Runs the plan. Returns nothing if `interrupted` became true. Throws Failure if the server fails or sends a wrong
/// reply. However the run ends, it deletes the nodes that it made, or logs where they are left.
std::optional<Report> run(const Plan& plan, const std::atomic<bool>& interrupted);

std::string table_heading();
std::string table_row(const Report& report);
std::string json_line(const Report& report);

}  // namespace rookery::bench
