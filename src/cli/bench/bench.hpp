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
  // From here on each has a load of its own,
  sessions,
  // and from here on one writer and watchers.
  events,
  rereads,
  stream_events,
  stream,
};

/// Of a stream workload, whose writer and readers keep to a schedule and do not go as fast as they can.
struct Pace {
  int updates_per_second = 0;
  int reads_per_second = 0;            ///< Changes that each watcher takes.
  std::chrono::milliseconds window{};  ///< Zero asks for every change.
};

/// What the user asks for. What is left empty depends on the workload.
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
  rookery::Options client;  ///< Only its TLS and its logins count.
};

struct Address {
  std::string host;
  std::string port;
};

/// One run, with nothing left open.
struct Plan {
  std::string workload;
  Mix mix = Mix::get;
  std::vector<Address> servers;
  std::string parent;  ///< The run's own subtree is made below this node.
  int connections = 0;
  int depth = 0;  ///< Requests in flight on each connection; for events, writes ahead of the slowest watcher.
  int watchers = 0;
  int nodes = 0;
  int levels = 0;  ///< Of parents that only make the paths longer.
  int rate = 0;    ///< Requests a second in an open loop; zero for a closed one.
  int value_bytes = 0;
  Pace pace;
  Seconds warmup{};
  Seconds duration{};
  Seconds timeout{};  ///< The longest wait for the server.
  rookery::Options client;
};

/// Of replies, or of events from the moment that their write was sent.
struct Report {
  Plan plan;
  std::uint64_t count = 0;
  Seconds elapsed{};
  std::chrono::nanoseconds p50{};
  std::chrono::nanoseconds p99{};
  std::chrono::nanoseconds p999{};
};

/// With commas between them.
std::string workload_names();

/// Throws Failure on an unknown workload or a malformed address.
Plan make_plan(std::string_view workload, const Options& options);

/// Gives nothing if `interrupted` became true. Throws Failure if the server fails or answers wrongly. However the
/// run ends, it deletes the nodes that it made, or logs where they are left.
std::optional<Report> run(const Plan& plan, const std::atomic<bool>& interrupted);

std::string table_heading();
std::string table_row(const Report& report);
std::string json_line(const Report& report);

}  // namespace rookery::bench
