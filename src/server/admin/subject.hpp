#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "member/member.hpp"
#include "server/config/config.hpp"

namespace rookery::admin {

/// Clients and monitors pick features by the leading number, and match the rest by a pattern that wants a date.
inline constexpr std::string_view zookeeper_version =
    "3.9.3-rookery-" ROOKERY_VERSION ", built on 1970-01-01 00:00 UTC";
inline constexpr std::string_view not_serving = "This ZooKeeper instance is not currently serving requests";

/// What the member's host has timed.
struct HostTimes {
  member::Durations log_syncs;
  member::Durations checkpoints;
};

/// The running member that monitors ask about.
struct Subject {
  member::Member& member;
  const config::Config& config;
  const HostTimes& times;
  Now started;
  std::function<std::uint64_t()> data_bytes;
  std::function<std::uint64_t()> log_bytes;

  /// Whether the words and commands answer with figures. Scripts take that as the sign to restart the next member.
  bool is_running() const { return member.is_ready() || member.is_read_only(); }
  /// In ZooKeeper's words: "standalone", "leader", "follower", "observer", "read-only" or "looking".
  std::string_view mode() const;
  /// ZooKeeper counts the root twice.
  std::size_t znode_count() const { return member.service().machine.tree().node_count() + 1; }
  std::vector<const member::ClientSession*> connections() const;
  Millis uptime() const;
};

inline std::int64_t in_ms(std::chrono::nanoseconds time) { return std::chrono::duration_cast<Millis>(time).count(); }
double average_ms(const member::Traffic& traffic);

}  // namespace rookery::admin
